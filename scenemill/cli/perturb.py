"""`scenemill perturb`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import Force, JsonFlag, format_value, print_json, print_table
from scenemill.cli.predict import Run, Scenes
from scenemill.cli.score import Base


def perturb(
    questions: Annotated[Path, typer.Argument(help="GQA questions with their programs.")],
    run: Run,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the question files.")],
    base: Base = None,
    scenes: Scenes = None,
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Write test sets without the steps that the reasoner weighs least, and score it on them."""
    from msgspec import to_builtins

    from scenemill.pipelines.analysis.perturbed_sets import perturb_file
    from scenemill.pipelines.analysis.trained_run import TrainedRun

    result = perturb_file(TrainedRun.open(run, scenes), questions, out, base, force)
    if as_json:
        print_json(to_builtins(result))
        return
    headers = ["set", "questions changed", "steps removed, %", "parsed back, %", "accuracy"]
    headers += ["drop", "on easy", "on hard", "from programs"]
    rows = [
        (
            f"threshold {d.threshold}" if d.share is None else f"share {d.share}%",
            d.changed,
            d.removed,
            d.parsed_back,
            d.accuracy["all"],
            *d.drop.values(),
            d.drop_from_programs,
        )
        for d in (*result.thresholds, *result.shares)
    ]
    print_table(f"{result.questions:,} questions", headers, rows)
    if result.without_program:
        print(f"{result.without_program:,} have no program that can be read, and stay as they are.")
    if result.scenes:
        print(f"The scenes: {format_value(result.scenes)}")
    if result.not_scored:
        print(f"Not scored: {format_value(result.not_scored)}")
    print(f"The sets are in {format_value(out)}")
