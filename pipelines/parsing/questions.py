"""The job of `parser parse`: from a question file to shards of programs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TypedDict

from msgspec import Struct

from scenemill.featurize.device import gpu_count
from scenemill.io.files import sha256
from scenemill.io.paths import visible_files
from scenemill.parse.seq2graph.folder import WEIGHTS
from scenemill.parse.seq2graph.parser import Parser
from scenemill.parse.seq2graph.words import question_fault
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import ShardedJob, Shards, Written
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.program import Program
from scenemill.schema.question import ProgramQuestion, Question
from scenemill.sources.gqa import BARE_QUESTIONS
from scenemill.sources.json_spans import Span, plan_spans
from scenemill.store.dataset import Dataset, Figures
from scenemill.store.ownership import Origin
from scenemill.store.records import from_table, read_table
from scenemill.store.shards import RECEIPTS, SCRATCH, ShardWriter, shard_name
from scenemill.train.parser.seen import file_digest

PARSED = "parsed"
"""The table of `ParsedQuestion`."""

_INPUTS = "parsed-from.json"
_SPAN_BYTES = 4 << 20
_QUESTIONS_A_SECOND = 12_000  # on one core, with a small parser
_COLUMNS = ["question_id", "image_id", "text"]
_WORKERS_ON_A_GPU = 4  # each takes its own share of the GPU's memory, whatever the cores


class _Record(TypedDict):
    questions: list[str]
    parser: str
    beam: int


class ParsedQuestion(Struct, gc=False):
    """A question with the parser's program."""

    question_id: str
    image_id: str
    text: str
    program: Program
    confidence: float


@dataclass(frozen=True)
class ParserKey:
    """Travels to the workers in the parser's place."""

    folder: Path
    checksum: str  # so that a worker never keeps a parser whose folder was written anew
    width: int

    @classmethod
    def at(cls, folder: Path, width: int) -> "ParserKey":
        """A bad folder or width is reported here, not by a worker."""
        Parser.load(folder).parse([], width)
        return cls(folder.absolute(), sha256(folder / WEIGHTS), width)

    def parse(
        self, questions: Sequence[Question | ProgramQuestion], source: str
    ) -> Iterator[ParsedQuestion | Reject]:
        """`source` names the questions in rejects."""
        parsed = _parser(self).try_parse([question.text for question in questions], self.width)
        for question, result in zip(questions, parsed, strict=True):
            key, text = question.question_id, question.text
            if result:
                yield ParsedQuestion(key, question.image_id, text, *result)
            else:
                yield Reject(source, key, f"question {question_fault(text)}")


def parse_file(
    questions: Path, parser: Path, out: Path, execution: Execution, beam_width: int = 1
) -> Dataset:
    """Writes a data set with the table PARSED. The shards of an interrupted call are kept.

    `questions` is a GQA question file, or a folder of a run's Parquet shards of questions.
    """
    questions = questions.absolute()
    files, model = _question_files(questions), ParserKey.at(parser, beam_width)

    def split() -> Shards:
        parts: Sequence[Span | Path] = files
        if not questions.is_dir():
            unpacked = out.absolute() / SCRATCH / "unpacked.json"
            parts = plan_spans(questions, "object", unpacked, _SPAN_BYTES)
        tasks = {shard_name(n): partial(_parse_part, model, part) for n, part in enumerate(parts)}
        seconds = sum(map(_count, parts)) / _QUESTIONS_A_SECOND
        workers = min(execution.workers, _WORKERS_ON_A_GPU) if gpu_count() else None
        unique = questions, PARSED, "question_id"
        return Shards("parse", out, tasks, seconds, workers=workers, unique=unique)

    def finish(written: Written) -> Figures:
        parsed, rejected = written.rows[PARSED], written.rows[REJECTS]
        return {"questions": parsed + rejected, "parsed": parsed, "rejected": rejected}

    record = {"questions": [*map(file_digest, files)], "parser": model.checksum, "beam": beam_width}
    origin = Origin(_INPUTS, _Record, record, discard=(RECEIPTS, PARSED, REJECTS))
    return ShardedJob(split, finish, origin, [questions, parser]).run(out, execution)


def _question_files(questions: Path) -> list[Path]:
    """Looks at the first records, so that a wrong file leaves no folder behind."""
    if not questions.is_dir():
        if next(BARE_QUESTIONS.read(questions), None) is None:
            raise InputError(f"{questions}: holds no question")
        return [questions]
    if not (shards := visible_files(questions, ".parquet")):
        raise InputError(f"{questions}: a folder with no Parquet shards; name a question file")
    _read_shard(shards[0])
    return shards


def _count(part: Span | Path) -> int:
    return part.count if isinstance(part, Span) else len(read_table(part, []))


def _parse_part(model: ParserKey, part: Span | Path, writer: ShardWriter) -> None:
    if isinstance(part, Span):
        source = Path(part.source).name
        questions, writer.rejects = BARE_QUESTIONS.parse_span(part, part.read())
    else:
        source, questions = part.name, _read_shard(part)
    parsed = []
    for result in model.parse(questions, source):
        if isinstance(result, Reject):
            writer.rejects.append(result)
        else:
            parsed.append(result)
    writer.write_records(PARSED, parsed, ParsedQuestion, "question_id")


def _read_shard(path: Path) -> list[Question]:
    try:
        return from_table(read_table(path, _COLUMNS).select(_COLUMNS), Question)
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: not a shard of questions: {error}") from error


@lru_cache(maxsize=1)
def _parser(model: ParserKey) -> Parser:
    return Parser.load(model.folder)
