"""GQA's programs to ours. What leaves this stage holds no object ids and no order of options."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.parse.gqa import convert
from scenemill.pipelines.engine.jobs import Shards, Written
from scenemill.pipelines.stages.context import StageContext
from scenemill.schema.counts import fate_key
from scenemill.schema.errors import Reject
from scenemill.schema.program import Program, ProgramError
from scenemill.schema.question import SPLITS, ProgramQuestion, Question, Split
from scenemill.store import tables
from scenemill.store.dataset import Figures
from scenemill.store.records import read_records
from scenemill.store.shards import ShardWriter

QUESTIONS_A_SECOND = 60_000  # on one core


def split(context: StageContext) -> Shards:
    """Every question goes on, with an empty program if it has none or a bad one."""
    ingest = context.inputs["ingest"]
    tasks = {
        f"{split}-{path.stem}": partial(_convert_shard, split, path)
        for split in SPLITS
        for path in ingest.paths(tables.questions(split))
    }
    total = sum(ingest.rows(tables.questions(split)) for split in SPLITS)
    return Shards("programs", context.folder, tasks, total / QUESTIONS_A_SECOND)


def finish(context: StageContext, written: Written) -> Figures:
    """Counts the questions, and their programs."""
    read, rejected = (written.counts[fate_key("programs", fate)] for fate in ("read", "rejected"))
    total = sum(written.rows[tables.questions(split)] for split in SPLITS)
    return {"questions": total, "converted": read - rejected, "rejected": rejected}


def convert_questions(
    questions: Iterable[Question], source: str, rejects: list[Reject]
) -> Iterator[ProgramQuestion]:
    """Each question with its program. One that cannot be converted is also added to `rejects`."""
    for question in questions:
        program: Program = ()
        if question.semantic:
            try:
                program = convert(question.semantic, name_lemma)
            except ProgramError as error:
                rejects.append(Reject(source, question.question_id, error.reason, error.detail))
        yield ProgramQuestion(
            question.question_id,
            question.image_id,
            question.text,
            question.answer,
            program,
            question.balanced,
        )


def _convert_shard(split: Split, path: Path, writer: ShardWriter) -> None:
    questions = read_records(path, Question)
    converted = list(convert_questions(questions, split, writer.rejects))
    writer.count("programs", sum(bool(question.semantic) for question in questions))
    writer.write_records(tables.questions(split), converted, ProgramQuestion, "question_id")
