"""`scenemill sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.options import BeamFlags, Overrides, RecipePath, execution_of
from scenemill.cli.output import JsonFlag, format_value, print_json, print_table

_ROW_HELP = "A preset, or several joined by +. The others are set against the first row."


def sweep(
    recipe: RecipePath,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the runs and their comparison.")],
    row: Annotated[list[str], typer.Option(metavar="PRESETS", help=_ROW_HELP)],
    beam_flags: BeamFlags = None,
    seeds: Annotated[int, typer.Option(min=1, help="Reasoners to train for each row.")] = 3,
    overrides: Overrides = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a recipe under several presets and seeds, and compare the results."""
    from msgspec import to_builtins

    from scenemill.pipelines.analysis import sweep as sweeping
    from scenemill.recipe import load_recipe
    from scenemill.train.evaluate.bootstrap import describe_interval

    loaded = load_recipe(recipe, overrides or ())
    comparison = sweeping.sweep(loaded, out, row, seeds, execution_of(beam_flags))
    page = out.absolute() / sweeping.PAGE
    if as_json:
        print_json({"report": str(page), **to_builtins(comparison)})
        return
    headers = ["row", "mean", "deviation", "95% interval", "difference", "its interval"]
    tables = {"parsed": comparison.from_parsed_programs, "gold": comparison.from_gold_programs}
    for programs, groups in tables.items():
        rows = [
            (
                group.name,
                group.mean,
                group.deviation,
                describe_interval(group.interval),
                "" if group.difference is None else f"{group.difference:+.2f}",
                describe_interval(group.difference_interval),
            )
            for group in groups
        ]
        if rows:
            print_table(f"Accuracy from {programs} programs", headers, rows)
    if not comparison.from_parsed_programs:
        print("The rows were scored on different questions, so they are not ranked.")
    print(f"The comparison is in {format_value(page)}")
