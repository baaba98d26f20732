"""What follows from boxes alone. They are (n, 4) corners, as shares of the image's sides."""

from collections.abc import Callable

import numpy as np

# GQA puts an object on a side only when its centre is well within these edges.
_SIDE_EDGE = 0.45
_END_EDGE = 0.35
_SHARPNESS = 40

MEASURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "large": lambda boxes: _sides(boxes).prod(1),
    "small": lambda boxes: -_sides(boxes).prod(1),
    "tall": lambda boxes: _sides(boxes)[:, 1],
    "short": lambda boxes: -_sides(boxes)[:, 1],
    "long": lambda boxes: _sides(boxes).max(1),
    "high": lambda boxes: -_centres(boxes)[:, 1],
    "low": lambda boxes: _centres(boxes)[:, 1],
}
"""How much each box is so."""


def position_scores(boxes: np.ndarray, position: str) -> np.ndarray:
    """(n,) log-probabilities, which grow the further a box lies that way."""
    x, y = _centres(boxes).T
    margin = {
        "left": _SIDE_EDGE - x,
        "right": _SIDE_EDGE - (1 - x),
        "top": _END_EDGE - y,
        "bottom": _END_EDGE - (1 - y),
        "middle": np.minimum(np.minimum(x, 1 - x), np.minimum(y, 1 - y)) - _END_EDGE,
    }[position]
    return -np.logaddexp(0, -_SHARPNESS * margin)


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def _centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2
