"""What scoring needs of GQA's questions, and no more, as a file may hold millions."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from sys import intern

from msgspec import Raw, Struct

from scenemill.schema.errors import InputError
from scenemill.schema.question import GqaStep, Question
from scenemill.sources.gqa import decode_question
from scenemill.sources.json_records import Id, JsonFormat

# The released evaluator looks for these anywhere in a step, and does not count such a step.
_UNCOUNTED = re.compile("exist|query: name|choose name").search


class ScoredQuestion(Struct, gc=False):
    """A question's answer, and the groups that it is counted in. What a file lacks is empty."""

    question_id: str
    image_id: str
    answer: str
    balanced: bool = True
    structural_type: str = ""
    semantic_type: str = ""
    detailed_type: str = ""
    group: str = ""
    entailed: tuple[Id, ...] = ()
    words: int = 0
    steps: int | None = None


@dataclass(frozen=True)
class AnswerKey:
    """The balanced questions, which are scored, and the answers of all, which they may entail."""

    balanced: list[ScoredQuestion]
    answers: dict[str, str]

    @classmethod
    def of(cls, questions: Iterable[ScoredQuestion], source: object) -> "AnswerKey":
        """Raises InputError, naming `source`, unless the questions can be scored."""
        key = cls([], {})
        for question in questions:
            if not question.answer:
                cause = "has no answer to score against"
                raise InputError(f"{source}: question {question.question_id} {cause}")
            if question.question_id in key.answers:
                raise InputError(f"{source}: the key {question.question_id!r} occurs twice")
            key.answers[question.question_id] = question.answer
            if question.balanced:
                key.balanced.append(question)
        if not key.balanced:
            raise InputError(f"{source}: there is no balanced question to score")
        return key


def read_answer_key(path: Path) -> AnswerKey:
    """The key of a GQA question file."""
    return AnswerKey.of(JsonFormat("GQA questions", "object", _parse).read_strictly(path), path)


def to_scored(question: Question) -> ScoredQuestion:
    """An ingested question. It has no detailed type, which only validity and plausibility need."""
    return ScoredQuestion(
        question.question_id,
        question.image_id,
        question.answer,
        question.balanced,
        question.structural_type,
        question.semantic_type,
        group=question.group,
        entailed=question.entailed,
        words=len(question.text.split()),
        steps=_count_steps(question.semantic),
    )


def _parse(key: str, raw: Raw) -> ScoredQuestion:
    """Millions of questions share their few answers, types and groups, so those are interned."""
    record = decode_question(raw)
    answer = intern(record.answer_text)
    if record.is_balanced is False:
        return ScoredQuestion(key, "", answer, False)
    return ScoredQuestion(
        key,
        intern(str(record.image_id)),
        answer,
        True,
        intern(record.kinds.structural),
        intern(record.kinds.semantic),
        intern(record.kinds.detailed),
        intern(record.group),
        record.entailed or (),
        len(record.question.split()),
        _count_steps(record.semantic or ()),
    )


def _count_steps(semantic: Sequence[GqaStep]) -> int | None:
    counted = [_UNCOUNTED(f"{step.operation}: {step.argument}") for step in semantic].count(None)
    return counted if semantic else None
