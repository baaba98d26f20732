"""`scenemill export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from scenemill.cli.output import Force, JsonFlag, print_figures

Format = Literal[
    "gqa", "cco", "bottom-up", "lxmert", "npz", "mcan", "openvqa", "oscar", "hdf5", "parquet"
]


def export(
    store: Annotated[Path, typer.Argument(metavar="STORE", help="A scene store.")],
    layout: Annotated[Format, typer.Option("--format", help="The layout to write.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="A new file for the TSVs, hdf5 and parquet; else a new folder."
        ),
    ],
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a scene store in another layout. A TSV whose name ends in .gz is gzipped."""
    from scenemill.pipelines.features.exporting import export_store

    print_figures(export_store(store, layout, out, force), as_json)
