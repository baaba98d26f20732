"""A user's own boxes: one JSON object, from image id to a list of [left, top, right, bottom]."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from scenemill.schema.errors import InputError
from scenemill.schema.graph import Box
from scenemill.sources.json_records import JsonFormat

MOST_BOXES = 10_000  # of one image

GivenBoxes = Mapping[str, np.ndarray]
"""By image id, (n, 4) corners in the pixels of the upright image."""


def read_boxes(path: Path) -> GivenBoxes:
    """Refuses a box that has no area, as a width and a height in place of corners often give."""
    given: dict[str, np.ndarray] = {}
    for image_id, boxes in JsonFormat("boxes by image id", "object", _parse).read_strictly(path):
        if given.setdefault(image_id, boxes) is not boxes:
            raise InputError(f"{path}: the key {image_id!r} occurs twice")
    if 0 < max((boxes.max(initial=0) for boxes in given.values()), default=0) <= 1:
        raise InputError(f"{path}: no number is above 1; give pixels, not shares of the image")
    return given


def _parse(image_id: str, raw: msgspec.Raw) -> tuple[str, np.ndarray]:
    listed = msgspec.json.decode(raw, type=list[Box])
    if len(listed) > MOST_BOXES:
        raise ValueError(f"more than {MOST_BOXES:,} boxes")
    for box in listed:
        left, top, right, bottom = box
        if not (-1e9 < left < right < 1e9 and -1e9 < top < bottom < 1e9):
            raise ValueError(f"{list(box)} is not [left, top, right, bottom]")
    return image_id, np.array(listed, np.float32).reshape(-1, 4)
