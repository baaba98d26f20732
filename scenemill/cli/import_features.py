"""`scenemill import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from scenemill.cli.output import JsonFlag, print_figures


def import_features(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE", help="A TSV, GQA's or CCO's HDF5, npz files, or a folder, zip or tar."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="STORE", help="A new folder, or one to finish.")],
    vocabulary: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The lists that the detections refer to.")
    ] = None,
    kind: Annotated[
        Literal["symbolic", "visual"] | None,
        typer.Option(help="By default symbolic if there are detections and a vocabulary."),
    ] = None,
    top_k: Annotated[
        int | None,
        typer.Option(min=1, help="Keep this many classes and attributes a box, and no features."),
    ] = None,
    max_reject_share: Annotated[
        float, typer.Option(min=0, max=1, help="Fail if more of the images are malformed.")
    ] = 0.1,
    as_json: JsonFlag = False,
) -> None:
    """Turn region features into a scene store. The layout is told from the files."""
    from scenemill.pipelines.engine.execution import Execution
    from scenemill.pipelines.features import importing as feature_import

    options = feature_import.ImportOptions(vocabulary, kind, top_k, max_reject_share)
    print_figures(feature_import.import_features(source, out, options, Execution()), as_json)
