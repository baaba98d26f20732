"""Places the labels of boxes on a picture so that none covers another."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Box = tuple[float, float, float, float]

WIDTH = 480
"""Pictures are laid out at this width, in the units of all that follows."""
LABEL_HEIGHT = 15
_LETTER, _PADDING = 6.2, 6
_MOST_LETTERS = 40


class PlacedBox(NamedTuple):
    """A box, its label's text and rectangle, and the point of the box that is nearest to that."""

    box: Box
    text: str
    label: Box
    anchor: tuple[float, float]


class Layout(NamedTuple):
    """The picture's height, the drawing's, and the boxes. Labels with no room go below it."""

    picture_height: float
    height: float
    boxes: list[PlacedBox]


def lay_out(width: int, height: int, boxes: Sequence[Box], texts: Sequence[str]) -> Layout:
    """Labels the boxes of an image of this size. Earlier boxes get the better places."""
    scale = WIDTH / width
    bottom, placed = height * scale, list[PlacedBox]()
    for given, whole in zip(boxes, texts, strict=True):
        left, right = (min(max(x * scale, 0), WIDTH) for x in given[0::2])
        top, low = (min(max(y * scale, 0), bottom) for y in given[1::2])
        box = left, top, right, low
        text = whole if len(whole) <= _MOST_LETTERS else whole[: _MOST_LETTERS - 1] + "…"
        label = next(
            place
            for place in _places(box, min(_length(text), WIDTH), bottom)
            if not any(_overlap(place, other.label) for other in placed)
        )
        anchor = min(max(label[0], left), right), min(max(label[1], top), low)
        placed.append(PlacedBox(box, text, label, anchor))
    return Layout(bottom, max([bottom, *(each.label[3] for each in placed)]), placed)


def _length(text: str) -> float:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return _LETTER * (len(text) + wide) + _PADDING


def _places(box: Box, length: float, bottom: float) -> Iterator[Box]:
    """Without end: the box's corners, the rows near them, then rows under the picture."""
    left, top, right, low = box
    columns = [min(max(x, 0), WIDTH - length) for x in (left, right - length)]
    # A small box has its label outside, so that the object still shows.
    roomy = low - top > 3 * LABEL_HEIGHT
    inside, outside = (top, low - LABEL_HEIGHT), (top - LABEL_HEIGHT, low)
    rows = [*inside, *outside] if roomy else [*outside, *inside]
    rows += [top + sign * step * LABEL_HEIGHT for step in range(1, 8) for sign in (1, -1)]
    for y in rows:
        if 0 <= y <= bottom - LABEL_HEIGHT:
            yield from ((x, y, x + length, y + LABEL_HEIGHT) for x in columns)
    y = bottom
    while True:
        yield from ((x, y, x + length, y + LABEL_HEIGHT) for x in columns)
        y += LABEL_HEIGHT


def _overlap(first: Box, second: Box) -> bool:
    return all(min(first[a + 2], second[a + 2]) > max(first[a], second[a]) + 1e-6 for a in (0, 1))
