"""`scenemill show`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import Force, JsonFlag, print_figures


def show(
    store: Annotated[Path, typer.Argument(metavar="STORE", help="A scene store.")],
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder, a zip or an image.")],
    out: Annotated[Path, typer.Option(metavar="PAGE", help="The HTML file to write.")],
    max_images: Annotated[int, typer.Option(metavar="N", help="Images on the page.")] = 50,
    max_boxes: Annotated[int, typer.Option(metavar="N", help="Boxes drawn on each.")] = 12,
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Draw a store's boxes and labels on its images, in one HTML page."""
    from scenemill.pipelines.analysis import showing

    figures = showing.show(store, images, out, max_images, max_boxes, force)
    print_figures({"page": str(out), **figures}, as_json)
