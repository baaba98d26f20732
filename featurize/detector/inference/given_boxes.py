"""A user's own boxes: COCO's annotations, or lists of [left, top, right, bottom] by image id."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from scenemill.schema.errors import InputError, Reject
from scenemill.schema.graph import Box
from scenemill.schema.image import IdScheme, ImageFile
from scenemill.sources.box_frames import OTHER_SHAPE, BoxFrame
from scenemill.sources.coco import is_coco, read_coco
from scenemill.sources.image_files import image_id as id_of
from scenemill.sources.images import UnreadableImageError, read_header, reject_image
from scenemill.sources.json_records import JsonFormat
from scenemill.sources.walking import Skipped

MOST_BOXES = 10_000  # of one image

GivenBoxes = Mapping[str, np.ndarray]
"""By image id, (n, 4) corners in the pixels of the upright image."""


class DrawnBoxes(NamedTuple):
    """One image's (n, 4) corners, and the width and height that they were drawn at, if known."""

    corners: np.ndarray
    size: tuple[int, int] | None = None

    @property
    def digest(self) -> str:
        """Tells these boxes from others."""
        return hashlib.sha256(self.corners.tobytes() + repr(self.size).encode()).hexdigest()[:16]


def read_boxes(
    path: Path, ids: IdScheme = "stem", skipped: Skipped | None = None
) -> dict[str, DrawnBoxes]:
    """The boxes of a file, by image id. Raises InputError. COCO's crowds are `skipped`."""
    skipped = Skipped() if skipped is None else skipped
    found = _coco(path, ids, skipped) if is_coco(path) else _LISTS.read_strictly(path)
    given: dict[str, DrawnBoxes] = {}
    for image_id, boxes in found:
        if len(boxes.corners) > MOST_BOXES:
            raise InputError(f"{path}: {image_id}: more than {MOST_BOXES:,} boxes")
        if given.setdefault(image_id, boxes) is not boxes:
            raise InputError(f"{path}: the key {image_id!r} occurs twice")
    if 0 < max((each.corners.max(initial=0) for each in given.values()), default=0) <= 1:
        raise InputError(f"{path}: no number is above 1; give pixels, not shares of the image")
    return given


def place_boxes(
    files: Iterable[ImageFile], drawn: Mapping[str, DrawnBoxes]
) -> tuple[GivenBoxes, list[Reject]]:
    """The boxes in the pixels of each file, and a reject for a file that they do not fit."""
    placed, rejects = {}, []
    for file in (file for file in files if file.image_id in drawn):
        corners, size = drawn[file.image_id]
        try:
            frame = BoxFrame.of(size, read_header(file)) if size else None
        except UnreadableImageError as error:
            rejects.append(error.reject)
            continue
        if size and not frame:
            rejects.append(reject_image(file, OTHER_SHAPE, "{}x{}".format(*size)))
        else:
            placed[file.image_id] = _array(map(frame.place, corners.tolist())) if frame else corners
    return placed, rejects


def _coco(path: Path, ids: IdScheme, skipped: Skipped) -> Iterable[tuple[str, DrawnBoxes]]:
    for image in read_coco(path, skipped):
        boxes = []
        for found in image.objects:
            if found.crowd or min(found.w, found.h) <= 0:
                skipped["crowds left out" if found.crowd else "boxes without an area"] += 1
            else:
                boxes.append((found.x, found.y, found.x + found.w, found.y + found.h))
        yield id_of(image.file_name, ids), DrawnBoxes(_array(boxes), image.size)


def _parse(image_id: str, raw: msgspec.Raw) -> tuple[str, DrawnBoxes]:
    """Refuses a box that has no area, as a width and a height in place of corners often give."""
    listed = msgspec.json.decode(raw, type=list[Box])
    for box in listed:
        left, top, right, bottom = box
        if not (-1e9 < left < right < 1e9 and -1e9 < top < bottom < 1e9):
            raise ValueError(f"{list(box)} is not [left, top, right, bottom]")
    return image_id, DrawnBoxes(_array(listed))


def _array(boxes: Iterable[Box]) -> np.ndarray:
    return np.array(list(boxes), np.float32).reshape(-1, 4)


_LISTS = JsonFormat("boxes by image id", "object", _parse)
