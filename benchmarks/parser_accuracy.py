"""The parser's learning curve, and a plain seq2seq of the same size beside it.

With no `--test` file, a quarter of the training images is held out, to choose settings on.
"""

import os
import random
import tempfile
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from measuring import processor, report
from plain_parser import train_plain
from torch import nn

from scenemill.cli.output import JsonFlag
from scenemill.parse.seq2graph.words import split_words
from scenemill.recipe import load_recipe
from scenemill.schema.program import Node, linearize
from scenemill.schema.question import ProgramQuestion, Question
from scenemill.train.parser.gold_programs import read_gold_programs
from scenemill.train.parser.job import make_examples, train_parser
from scenemill.train.parser.scoring import Scorecard
from scenemill.train.parser.selection import Pool, Selection
from scenemill.train.parser.settings import ParserTraining

Golden = list[tuple[Question, Node]]
Parse = Callable[[Sequence[str]], Sequence[Node | None]]
Trainer = Callable[[list[ProgramQuestion], ParserTraining], tuple[nn.Module, Parse]]


def main(
    train: list[Path],
    test: Path | None = None,
    share: Annotated[list[float] | None, typer.Option(help="Of the training questions.")] = None,
    baseline: bool = True,
    overrides: Annotated[list[str] | None, typer.Option("--set", help="parser.KEY=VALUE")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Trains the parser on a quarter, a half and all of TRAIN, and the baseline on all."""
    settings = load_recipe(Path(os.devnull), overrides or ()).parser
    golden = [pair for path in train for pair in read_gold_programs(path, [])]
    if test:
        scored = list(read_gold_programs(test, []))
    else:
        scored = [pair for pair in golden if is_held_out(pair[0])]
        golden = [pair for pair in golden if not is_held_out(pair[0])]
    if shared := {q.image_id for q, _ in golden} & {q.image_id for q, _ in scored}:
        raise SystemExit(f"image {min(shared)} has both training and test questions")
    result = {
        f"share {part}": measure(ours, part_of(golden, part), scored, settings)
        for part in share or (0.25, 0.5, 1.0)
    }
    if baseline:
        result["baseline"] = measure(plain, golden, scored, settings)
    report(result | {"device": processor()}, as_json)


def is_held_out(question: Question) -> bool:
    return zlib.crc32(question.image_id.encode()) % 4 == 0


def part_of(golden: Golden, share: float) -> Golden:
    """A smaller part lies within a larger one, and keeps the files' order."""
    rows = random.Random(0).sample(range(len(golden)), len(golden))
    return [golden[row] for row in sorted(rows[: round(share * len(golden))])]


def distinct(golden: Golden, settings: ParserTraining) -> list[ProgramQuestion]:
    questions = (
        ProgramQuestion(q.question_id, q.image_id, q.text, q.answer, linearize(tree))
        for q, tree in golden
    )
    return list(Selection(Pool("train", len(golden), questions), None, settings).training())


def ours(questions: list[ProgramQuestion], settings: ParserTraining) -> tuple[nn.Module, Parse]:
    with tempfile.TemporaryDirectory() as name:
        parser = train_parser(make_examples(questions)[0], [], settings, Path(name))
    return parser.network, parser.trees


def plain(questions: list[ProgramQuestion], settings: ParserTraining) -> tuple[nn.Module, Parse]:
    model = train_plain(questions, settings.size(len(questions)), settings.seed)
    return model, model.trees


def measure(
    trainer: Trainer, golden: Golden, scored: Golden, settings: ParserTraining
) -> dict[str, Any]:
    started = time.perf_counter()
    model, parse = trainer(distinct(golden, settings), settings)
    seconds = round(time.perf_counter() - started)
    known = {split_words(question.text) for question, _ in golden}
    everything, new = Scorecard(), Scorecard()
    for tree, (question, gold) in zip(parse([q.text for q, _ in scored]), scored, strict=True):
        everything.add(tree, gold)
        if split_words(question.text) not in known:
            new.add(tree, gold)
    parameters = sum(parameter.numel() for parameter in model.parameters())
    cost = {"trained_on": len(golden), "parameters": parameters, "seconds": seconds}
    return cost | everything.shares() | {"new_wordings": new.shares()}


if __name__ == "__main__":
    typer.run(main)
