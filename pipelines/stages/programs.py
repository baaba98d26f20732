"""GQA's programs to ours. What leaves this stage holds no object ids and no order of options."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from scenemill.featurize.lemmas import name_lemma
from scenemill.parse.gqa import convert
from scenemill.pipelines.job import Job
from scenemill.pipelines.sharding import write_shards
from scenemill.schema.errors import Reject
from scenemill.schema.program import Program, ProgramError
from scenemill.schema.question import SPLITS, ProgramQuestion, Question, Split
from scenemill.store import tables
from scenemill.store.dataset import Figures, totals
from scenemill.store.records import read_records
from scenemill.store.shards import ShardWriter

PARALLEL_QUESTIONS = 250_000


def run(job: Job) -> Figures:
    """Every question goes on, with an empty program if it has none or a bad one."""
    ingest = job.inputs["ingest"]
    tasks = {
        f"{split}-{path.stem}": partial(_convert_shard, split, path)
        for split in SPLITS
        for path in ingest.paths(tables.questions(split))
    }
    total = sum(ingest.rows(tables.questions(split)) for split in SPLITS)
    receipts = write_shards(
        "programs", job.folder, tasks, job.execution, total > PARALLEL_QUESTIONS
    )
    _, counts = totals(list(receipts.values()))
    rejected = counts["programs rejected"]
    return {
        "questions": total,
        "converted": counts["programs read"] - rejected,
        "rejected": rejected,
    }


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
    writer.counts["programs read"] = sum(bool(question.semantic) for question in questions)
    writer.counts["programs rejected"] = len(writer.rejects)
    writer.write_records(tables.questions(split), converted, ProgramQuestion, "question_id")
