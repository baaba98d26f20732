"""Trains a parser straight from GQA's question files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from scenemill.io.files import write_json
from scenemill.io.paths import remove_tree
from scenemill.parse.generator.writer import WRITER
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.program import linearize
from scenemill.schema.question import ProgramQuestion
from scenemill.store.dataset import Figures
from scenemill.store.ownership import Origin, keep_origin, own_folder
from scenemill.store.shards import SCRATCH
from scenemill.train.curves import TENSORBOARD
from scenemill.train.distributed import world_size
from scenemill.train.parser.gold_programs import (
    count_questions,
    count_reasons,
    read_gold_programs,
    require_programs,
)
from scenemill.train.parser.job import SETTINGS, read_examples, train_both
from scenemill.train.parser.seen import file_digest
from scenemill.train.parser.selection import Pool, Selection
from scenemill.train.parser.settings import ParserTraining
from scenemill.train.parser.start import check_start

REJECTS = "rejects.json"

_INPUTS = f"{SCRATCH}/inputs.json"
_Input = Annotated[str, Meta(pattern=r"^([0-9a-f]{64}|ParserTraining\()")]
_OF_ONE_TRAINING = (SCRATCH, TENSORBOARD, f"{WRITER}/{SCRATCH}", f"{WRITER}/{TENSORBOARD}")


class _Trained(Struct):
    """Some of what a finished training's settings hold."""

    architecture: dict[str, Any]
    swap_rate: float
    word_dropout: float


_RECORDS = {_INPUTS: Annotated[list[_Input | None], Meta(min_length=3)], SETTINGS: _Trained}


def train_on_files(
    train: Sequence[Path], val: Path | None, settings: ParserTraining, folder: Path
) -> Figures:
    """Writes a parser's folder. Returns how every question was used, and any scores on `val`.

    A parser that is there already stays until the new one is trained.
    """
    if world_size() > 1:
        raise InputError("under torchrun, train with `scenemill run RECIPE --only parser`")
    rejects: list[Reject] = []
    with own_folder(folder, _RECORDS, [*train, val]):
        validation = _pool([val], rejects) if val else None
        selection = Selection(_pool(train, rejects), validation, settings)
        check_start(settings)
        examples = read_examples(selection)
        inputs = [*map(file_digest, train), file_digest(val) if val else None, repr(settings)]
        keep_origin(folder, Origin(_INPUTS, None, inputs, _OF_ONE_TRAINING))
        figures = train_both(selection, examples, folder)
        write_json(folder / REJECTS, rejects)
        remove_tree(folder / SCRATCH)
    return figures | dict(selection.counts) | count_reasons(rejects)


def _pool(paths: Sequence[Path], rejects: list[Reject]) -> Pool:
    rows = sum(map(count_questions, paths))
    for path in paths:
        require_programs(path)
    questions = (
        ProgramQuestion(q.question_id, q.image_id, q.text, q.answer, linearize(tree))
        for path in paths
        for q, tree in read_gold_programs(path, rejects)
    )
    return Pool(", ".join(map(str, paths)), rows, questions)
