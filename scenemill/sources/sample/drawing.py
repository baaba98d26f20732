"""Paints a world. Masks and fills are cached, so a thing costs two pastes."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from scenemill.sources.sample.catalog import UNCATEGORIZED
from scenemill.sources.sample.glyphs import silhouette
from scenemill.sources.sample.world import Box, Thing, World

COLORS = {
    "red": (225, 25, 30),
    "blue": (25, 70, 235),
    "green": (15, 175, 45),
    "yellow": (250, 235, 20),
    "purple": (165, 40, 205),
    "orange": (255, 135, 5),
}
RIMS = {"shiny": (255, 255, 255), "dull": (0, 0, 0)}
# Muted and of middle brightness, so that every fill and both rims stand out.
BACKDROPS = {
    "clear": (125, 175, 210),
    "cloudy": (165, 168, 175),
    "rainy": (90, 100, 125),
    "wall": (185, 150, 150),
    "beach": (200, 185, 135),
    "field": (115, 150, 105),
    "street": (105, 105, 105),
    "library": (135, 100, 75),
    "restaurant": (145, 90, 120),
    "museum": (100, 155, 155),
}
_SHADE = 0.45
_GROUP_SCALE = 0.68
_WEAVES_ACROSS = 16  # periods of a texture along the image's shorter side


def draw(world: World) -> Image.Image:
    """The picture of a world."""
    image = Image.new("RGB", (world.width, world.height), BACKDROPS[world.setting["place"]])
    _draw_sky_or_wall(image, world.setting.get("weather", "wall"), world.backdrop[0].box)
    period = max(4, min(image.size) // _WEAVES_ACROSS)
    for thing in world.described + world.clutter:
        _draw_thing(image, thing, period)
    return image


def to_jpeg(image: Image.Image) -> bytes:
    """The image as a JPEG file."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def _draw_sky_or_wall(image: Image.Image, name: str, box: Box) -> None:
    pen = ImageDraw.Draw(image)
    pen.rectangle((0, 0, box.w, box.h - 1), BACKDROPS[name])
    step = box.w // 4
    for number, x in enumerate(range(0, box.w, step)):
        if name == "cloudy":
            y = box.h // 8 + number % 2 * box.h // 3
            pen.ellipse((x, y, x + step, y + box.h // 3), (190, 192, 198))
        elif name == "rainy":
            pen.line((x + step // 2, 0, x, box.h - 1), (130, 140, 165))


def _draw_thing(image: Image.Image, thing: Thing, period: int) -> None:
    x, y, w, h = thing.box
    corners = [(x, y)]
    if thing.plural:
        w, h = round(w * _GROUP_SCALE), round(h * _GROUP_SCALE)
        corners.append((x + thing.box.w - w, y + thing.box.h - h))
    outer, inner = _masks(thing.kind.singular, w, h, max(1, round(period / 4)))
    fill = _fill(thing.look["color"], thing.look["material"], w, h, period)
    for corner in corners:
        image.paste(RIMS[thing.look[UNCATEGORIZED]], corner, outer)
        image.paste(fill, corner, inner)


@lru_cache(maxsize=4096)
def _masks(kind: str, w: int, h: int, rim: int) -> tuple[Image.Image, Image.Image]:
    """The glyph with its rim, which reaches the edges, and without."""
    inner = Image.new("L", (w, h))
    inner.paste(silhouette(kind).resize((max(1, w - 2 * rim), max(1, h - 2 * rim))), (rim, rim))
    return ImageChops.lighter(inner, inner.filter(ImageFilter.MaxFilter(2 * rim + 1))), inner


@lru_cache(maxsize=2048)
def _fill(color: str, material: str, w: int, h: int, period: int) -> Image.Image:
    """Wood is striped, cloth is checked and plastic is plain."""
    rows, columns = np.indices((h, w)) % period < period // 2
    shaded = {"wood": rows, "cloth": rows ^ columns, "plastic": np.zeros_like(rows)}[material]
    pixels = np.where(shaded, _SHADE, 1.0)[..., None] * COLORS[color]
    return Image.fromarray(pixels.astype(np.uint8))
