"""The silhouette of each head class. None is the mirror image of another."""

from functools import cache

from PIL import Image, ImageDraw

# Shapes on a canvas of 100 by 100: an ellipse or a rectangle by its corners, or a polygon.
_GLYPHS = {
    "apple": "ellipse 0 22 66 100; ellipse 34 22 100 100; polygon 42 34 50 0 74 0 58 34",
    "banana": "polygon 0 0 20 0 28 30 45 55 70 68 100 70 100 88 70 100 36 92 10 68 0 36",
    "butterfly": "polygon 0 0 24 0 50 38 76 0 100 0 100 30 78 52 96 74 92 100 70 100 50 66 "
    "30 100 8 100 4 74 22 52 0 30",
    "cactus": "rectangle 36 0 64 100; rectangle 0 20 20 66; rectangle 80 20 100 66; "
    "rectangle 0 48 100 68",
    "car": "rectangle 0 42 100 78; ellipse 20 0 80 84; ellipse 6 66 38 100; ellipse 62 66 94 100",
    "castle": "rectangle 0 0 20 100; rectangle 40 0 60 60; rectangle 80 0 100 100; "
    "rectangle 0 24 100 100",
    "cat": "ellipse 0 22 100 100; polygon 2 0 46 30 2 60; polygon 98 0 54 30 98 60",
    "chair": "rectangle 0 0 28 100; rectangle 0 44 100 72; rectangle 76 50 100 100",
    "flower": "ellipse 32 0 68 38; ellipse 0 24 38 60; ellipse 62 24 100 60; "
    "ellipse 12 64 48 100; ellipse 52 64 88 100; ellipse 26 28 74 78",
    "goose": "ellipse 0 48 86 100; rectangle 58 12 78 72; ellipse 52 0 86 28; "
    "polygon 80 6 100 17 80 26; polygon 0 38 30 58 2 76",
    "hat": "rectangle 24 0 76 80; rectangle 0 74 100 100",
    "house": "polygon 50 0 100 50 86 50 86 100 14 100 14 50 0 50",
    "shelf": "rectangle 0 0 28 100; rectangle 0 0 100 21; rectangle 0 40 100 60; "
    "rectangle 0 79 100 100",
    "shirt": "polygon 0 16 32 0 50 14 68 0 100 16 100 46 76 42 76 100 24 100 24 42 0 46",
    "sock": "rectangle 54 0 100 78; ellipse 50 50 100 100; rectangle 22 58 76 100; "
    "ellipse 0 58 44 100",
    "table": "rectangle 0 0 100 42; rectangle 8 0 30 100; rectangle 70 0 92 100",
    "tower": "polygon 42 0 58 0 68 44 100 100 68 100 50 74 32 100 0 100 32 44",
    "truck": "rectangle 0 0 62 78; polygon 62 34 84 34 100 54 100 78 62 78; ellipse 4 68 34 100; "
    "ellipse 66 68 96 100",
}


@cache
def silhouette(kind: str) -> Image.Image:
    """A mask of 101 by 101 pixels, which the glyph fills from edge to edge."""
    mask = Image.new("L", (101, 101))
    pen = ImageDraw.Draw(mask)
    for shape in _GLYPHS[kind].split("; "):
        method, *coordinates = shape.split()
        getattr(pen, method)([int(number) for number in coordinates], fill=255)
    return mask
