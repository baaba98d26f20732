"""`scenemill audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scenemill.cli.output import JsonFlag, print_json, print_skipped, print_table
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
    """Show what is in raw files of Visual Genome, GQA or COCO, and what is wrong with them."""
    import tempfile

    import msgspec

    from scenemill.featurize.vocabulary.settings import VocabularySettings
    from scenemill.io.files import read_json
    from scenemill.pipelines.run.scheduler import Runner
    from scenemill.pipelines.stages.audit import REPORT, Audit
    from scenemill.recipe import Recipe
    from scenemill.sources.discovery import find_any, unused_files

    data = find_any(paths)
    recipe = Recipe(
        data=data, vocabulary=VocabularySettings(lemmatize=False if data.coco else None)
    )
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(recipe, out or Path(scratch))
        if runner.run_folder.stages.keys() - {"ingest", "audit"}:
            raise InputError(f"{out}: holds a run, whose record this would replace")
        runner.run(until="audit")
        report = read_json(runner.run_folder.output("audit").folder / REPORT, Audit)
    skipped = unused_files(paths, recipe.data)
    if as_json:
        print_json(msgspec.to_builtins(report) | {"skipped_files": list(map(str, skipped))})
    else:
        _print_tables(report)
        print_skipped(skipped)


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
    if report.joins:
        rows = [(kind, str(joins)) for kind, joins in report.joins.items()]
        print_table("Joined by lemmas", ["", "vocabulary.lemmatize = false keeps them apart"], rows)
    if report.skipped:
        print_table("Skipped", ["reason", "count"], report.skipped.items())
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
