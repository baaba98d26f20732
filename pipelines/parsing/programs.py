"""`scenemill programs`: one question file to one file of programs, in the order of the ids."""

import heapq
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa

from scenemill.io.files import move_into_place
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import ShardedJob, Shards, Written
from scenemill.pipelines.stages.programs import QUESTIONS_A_SECOND, convert_questions
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.question import ProgramQuestion
from scenemill.sources.archives import container
from scenemill.sources.gqa import QUESTIONS
from scenemill.sources.json_spans import Span, plan_spans
from scenemill.store.dataset import Figures
from scenemill.store.ownership import check_output_file, lines_of, staging
from scenemill.store.records import read_records
from scenemill.store.reject_lists import listing_rejects
from scenemill.store.shards import ShardWriter, shard_name

_PROGRAMS, _IDS = "programs", "ids"


def convert_file(questions: Path, out: Path, execution: Execution, force: bool = False) -> Figures:
    """Writes `out`, and any rejects beside it. Returns how many of each there were."""
    check_output_file(out, lines_of(ProgramQuestion), [container(questions)], force)
    with staging(out) as folder, listing_rejects(out, folder, force) as reject:

        def split() -> Shards:
            spans = plan_spans(questions.absolute(), "object", folder / "unpacked.json")
            tasks = {shard_name(i): partial(_convert_span, span) for i, span in enumerate(spans)}
            seconds = sum(span.count for span in spans) / QUESTIONS_A_SECOND
            return Shards("programs", folder, tasks, seconds, unique=(questions, _IDS, _IDS))

        def finish(written: Written) -> Figures:
            converted, rejected = written.rows[_PROGRAMS], written.rows[REJECTS]
            if not converted + rejected:
                raise InputError(f"{questions}: holds no questions")
            with ExitStack() as stack, (folder / "merged").open("wb") as file:
                parts = [stack.enter_context(p.open("rb")) for p in written.files[_PROGRAMS]]
                file.writelines(heapq.merge(*parts))
            for path in written.files.get(REJECTS, ()):
                reject(read_records(path, Reject))
            move_into_place(folder / "merged", out)
            return {"questions": converted + rejected, "converted": converted, "rejected": rejected}

        return ShardedJob(split, finish).build(execution)


def _convert_span(span: Span, writer: ShardWriter) -> None:
    questions, rejects = QUESTIONS.parse_span(span, span.read())
    source = Path(span.source).name
    rejects += [Reject(source, q.question_id, "no program") for q in questions if not q.semantic]
    converted = [row for row in convert_questions(questions, source, rejects) if row.program]
    lines = sorted(msgspec.json.Encoder().encode_lines(converted).splitlines(keepends=True))
    writer.file(_PROGRAMS, ".jsonl", len(lines)).write_bytes(b"".join(lines))
    writer.write_table(
        _IDS, pa.table({_IDS: pa.array([q.question_id for q in questions], "string")})
    )
    writer.rejects = rejects
