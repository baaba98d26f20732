"""Draws labelled boxes on an image."""

from collections.abc import Sequence
from itertools import cycle
from os import PathLike

from PIL import Image, ImageDraw, ImageFont, ImageOps

from scenemill.display.layout import WIDTH, Box, lay_out

_ZOOM = 2
_COLORS = ("#ffd21f", "#5fd4ff", "#ff8fa3", "#8be36b", "#ffab4d", "#c9a6ff", "#4fe3c1", "#ff9df0")


def draw_boxes(
    image: str | PathLike[str] | Image.Image,
    width: int,
    height: int,
    boxes: Sequence[Box],
    texts: Sequence[str],
) -> Image.Image:
    """A new picture, 960 pixels wide. The boxes are in an image of `width` by `height`."""
    upright = ImageOps.exif_transpose(
        image if isinstance(image, Image.Image) else Image.open(image)
    )
    layout = lay_out(width, height, boxes, texts)
    rows, all_rows = (max(1, round(_ZOOM * y)) for y in (layout.picture_height, layout.height))
    picture = Image.new("RGB", (_ZOOM * WIDTH, all_rows), "white")
    picture.paste(upright.convert("RGB").resize((picture.width, rows)))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(10 * _ZOOM)
    colored = list(zip(layout.boxes, cycle(_COLORS), strict=False))
    for placed, color in colored:
        pen.rectangle([_ZOOM * x for x in placed.box], outline=color, width=3)
        pen.line([_ZOOM * x for x in (*placed.anchor, *placed.label[:2])], color, 3)
    for placed, color in colored:
        pen.rectangle(label := [_ZOOM * x for x in placed.label], color)
        pen.text((label[0] + 6, label[1] + 3), placed.text, "black", font)
    return picture
