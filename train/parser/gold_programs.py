"""GQA's question files, as the questions and gold programs that a parser can be given."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.parse.gqa import written_tree
from scenemill.parse.seq2graph.words import question_fault
from scenemill.schema.counts import reason_key
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.program import Node, ProgramError
from scenemill.schema.question import Question
from scenemill.sources.gqa import read_questions
from scenemill.sources.json_spans import stream_spans


def count_questions(path: Path) -> int:
    """A quick pass, which also finds a file that is cut short before any slow work is done."""
    if count := sum(span.count for span, _ in stream_spans(path, "object")):
        return count
    raise InputError(f"{path}: holds no question")


def require_programs(path: Path) -> None:
    """Reads only as far as the first question that has one."""
    if not any(isinstance(q, Question) and q.semantic for q in read_questions(path)):
        raise InputError(f"{path}: no question has a program, as GQA's `semantic` gives it")


def read_gold_programs(path: Path, rejects: list[Reject]) -> Iterator[tuple[Question, Node]]:
    """Each question that can be parsed, with its tree in GQA's order. Others go to `rejects`."""
    for question in read_questions(path):
        if isinstance(question, Reject):
            rejects.append(question)
        elif fault := question_fault(question.text):
            rejects.append(Reject(path.name, question.question_id, f"question {fault}"))
        else:
            try:
                yield question, written_tree(question.semantic, name_lemma)
            except ProgramError as error:
                rejects.append(Reject(path.name, question.question_id, error.reason, error.detail))


def count_reasons(rejects: list[Reject]) -> dict[str, int]:
    """How many there are, in all and for each reason."""
    reasons = Counter(reason_key("rejected", reject.reason) for reject in rejects)
    return {"rejected": len(rejects), **reasons}
