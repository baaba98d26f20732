"""Times the parser beside a plain batched seq2seq of the same size, from text to program.

Both are trained first, as the time to decode depends on what a model writes. No question of the
load is repeated, since the parser would parse it only once.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import torch
import typer
from measuring import processor, report, time_command
from parser_accuracy import distinct
from plain_parser import PlainParser, train_plain

from scenemill.cli.output import JsonFlag
from scenemill.io.files import write_json
from scenemill.parse.seq2graph.parser import Parser
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.parse.seq2graph.words import split_words
from scenemill.schema.program import Operation, ProgramError, linearize
from scenemill.schema.question import ProgramQuestion
from scenemill.sources.sample.dataset import write_sample
from scenemill.sources.sample.settings import SampleSettings
from scenemill.train.parser.gold_programs import read_gold_programs
from scenemill.train.parser.job import make_examples, train_parser
from scenemill.train.parser.settings import ParserTraining

STEPS = 1000


def main(
    train: Annotated[list[Path] | None, typer.Argument(help="Else a synthetic sample.")] = None,
    count: Annotated[int | None, typer.Option(help="20,000, or 200,000 on a GPU.")] = None,
    job: Annotated[int, typer.Option(help="Also time `parser parse` on so many.")] = 0,
    full_size: Annotated[bool, typer.Option(help="The network that all of GQA gets.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """`ours` and `baseline` are questions a second, with greedy decoding."""
    on_gpu, settings = torch.cuda.is_available(), ParserTraining(steps=STEPS)
    if full_size:
        settings = ParserTraining(steps=STEPS, architecture=Architecture(), learning_rate=2e-3)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if not train:
            write_sample(scratch / "sample", SampleSettings(images=300))
            train = [scratch / "sample" / "gqa" / "questions" / "train_balanced_questions.json"]
        questions = distinct(
            [pair for path in train for pair in read_gold_programs(path, [])], settings
        )
        parser = train_parser(make_examples(questions)[0], [], settings, scratch)
    baseline = train_plain(questions, settings.size(len(questions)), settings.seed)
    texts = renamed(questions, parser, count or (200_000 if on_gpu else 20_000))
    ours = rate(parser.parse, texts)
    plain = rate(partial(plain_programs, baseline, 8192 if on_gpu else 256), texts)
    result = {
        "ours": ours,
        "baseline": plain,
        "ratio": round(ours / plain, 2),
        "ours_beam_4": rate(partial(parser.parse, beam=4), texts[: len(texts) // 4]),
        "baseline_one_at_a_time": rate(partial(plain_programs, baseline, 1), texts[:300]),
        "questions": len(texts),
        "device": torch.cuda.get_device_name() if on_gpu else processor(),
    }
    if job:
        result["job"] = time_job(parser, renamed(questions, parser, job))
    report(result, as_json)


def time_job(parser: Parser, texts: Sequence[str]) -> dict[str, float]:
    """The whole command, from start-up to sealed shards."""
    with tempfile.TemporaryDirectory() as name:
        questions, model, out = (Path(name, part) for part in ("questions.json", "model", "out"))
        write_json(questions, {n: {"question": t, "imageId": "1"} for n, t in enumerate(texts)})
        parser.save(model)
        scenemill = Path(sys.executable).with_name("scenemill")
        cost, _ = time_command(
            [scenemill, "parser", "parse", questions, "--model", model, "--out", out]
        )
    return cost | {"questions": len(texts), "rate": round(len(texts) / cost["seconds"])}


def renamed(questions: Sequence[ProgramQuestion], parser: Parser, count: int) -> list[str]:
    """Up to `count` distinct questions: those given, with other names in them."""
    chance, names = random.Random(0), sorted(parser.lexicon.names)
    texts: dict[str, None] = {}
    for question in chance.choices(questions, k=2 * count):
        selects = [step for step in question.program if step.operation == Operation.SELECT]
        own = {name for step in selects for name in step.concepts}
        words = [chance.choice(names) if w in own else w for w in split_words(question.text)]
        texts[" ".join(words).capitalize() + "?"] = None
    return list(texts)[:count]


def plain_programs(model: PlainParser, batch_size: int, texts: Sequence[str]) -> None:
    for tree in filter(None, model.trees(texts, batch_size)):
        with suppress(ProgramError):
            linearize(tree)


def rate(parse: Callable[[Sequence[str]], object], texts: Sequence[str]) -> int:
    parse(texts[:100])
    started = time.perf_counter()
    parse(texts)
    return round(len(texts) / (time.perf_counter() - started))


if __name__ == "__main__":
    typer.run(main)
