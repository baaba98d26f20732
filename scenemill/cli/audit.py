"""`scenemill audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scenemill.cli.output import JsonFlag, print_json, print_table
from scenemill.schema.errors import InputError

if TYPE_CHECKING:
    from scenemill.pipelines.stages.audit import Audit


def audit(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or zips.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the tables, the rejects among them.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what is in raw Visual Genome and GQA files, and what is wrong with them."""
    import tempfile

    import msgspec

    from scenemill.io.files import read_json
    from scenemill.pipelines.run.scheduler import Runner
    from scenemill.pipelines.stages.audit import REPORT, Audit
    from scenemill.recipe import Recipe
    from scenemill.sources.discovery import find_any

    recipe = Recipe(data=find_any(paths))
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(recipe, out or Path(scratch))
        if runner.run_folder.stages.keys() - {"ingest", "audit"}:
            raise InputError(f"{out}: holds a run, whose record this would replace")
        runner.run(until="audit")
        report = read_json(runner.run_folder.output("audit").folder / REPORT, Audit)
    if as_json:
        print_json(msgspec.to_builtins(report))
    else:
        _print_tables(report)


def _print_tables(report: "Audit") -> None:
    fates = list(next(iter(report.counts.values()), {}))
    print_table(
        "Records", ["", *fates], [(unit, *row.values()) for unit, row in report.counts.items()]
    )
    print_table("Kept", ["table", "rows"], report.tables.items())
    tails = [
        (kind, tail.distinct, tail.used_once, *tail.covering.values(), ", ".join(tail.commonest))
        for kind, tail in report.labels.items()
    ]
    if tails:
        headers = ["", "distinct", "used once", "top 50%", "top 90%", "top 99%", "commonest"]
        print_table("Labels", headers, tails)
    defects = [
        (
            reason,
            defect.count,
            defect.outcome,
            "\n".join(f"{e.source} {e.record} {e.detail}" for e in defect.examples),
        )
        for reason, defect in report.defects.items()
    ]
    if defects:
        print_table("Defects", ["defect", "count", "outcome", "examples"], defects)
    else:
        print("No defects.")
