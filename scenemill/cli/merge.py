"""`scenemill merge`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import JsonFlag, print_figures


def merge(
    stores: Annotated[list[Path], typer.Argument(metavar="STORE...", help="Scene stores.")],
    out: Annotated[Path, typer.Option(metavar="STORE", help="A new folder, or a store to add to.")],
    force: Annotated[
        bool, typer.Option("--force", help="Of two scenes with one id, keep the later store's.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Join stores that one detector made with the same settings."""
    from scenemill.pipelines.engine.execution import Execution
    from scenemill.pipelines.extraction.merging import merge_stores

    print_figures({"store": str(out), **merge_stores(stores, out, Execution(), force)}, as_json)
