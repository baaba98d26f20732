"""What every layout's reader gives, and the checks that they share."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from scenemill.schema.errors import InputError, Reject
from scenemill.schema.regions import ATTRIBUTE_SCORES, BOXES, CLASS_SCORES, FEATURES, Regions
from scenemill.sources.archives import container, is_packed
from scenemill.sources.image_files import image_id, is_image_name
from scenemill.sources.vocabularies import PublishedLists
from scenemill.sources.walking import Skipped

Part = Callable[[], Iterator[Regions | Reject]]
"""Reads the images of one shard."""

PART_BYTES = 128 << 20
"""About how much of the source a part covers. Memory holds a few times this."""

MAX_IMAGE_BYTES = 64 << 20
"""Of one image's line or arrays. 100 boxes of 2048 float32 take 0.8 MB."""

TOO_LARGE = f"more than {MAX_IMAGE_BYTES >> 20} MB for one image"
MISMATCH = "arrays that do not match the number of boxes"
FLOATS = (np.float16, np.float32, np.float64)

_PAST_THE_EDGE = 0.1  # of a side; more is another scale, or a width and height that were swapped
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_QUOTED = re.compile(r"""b?(["'])(.+)\1""")
_OTHER_SPELLING = "an id that was quoted, or a file's name, or a float"
_SHARES = "boxes in shares of the image, now in pixels"


@dataclass(frozen=True)
class FeatureSource:
    """Feature files of one layout, cut into parts."""

    layout: str
    files: Sequence[Path]
    parts: Callable[[], Iterator[Part]]
    newline: str = "\n"
    skipped: Skipped = field(default_factory=Skipped)  # complete once the parts have been listed
    labels: PublishedLists | None = None  # what its ids stand for, if it names its labels itself

    @property
    def sequential(self) -> bool:
        """Whether each part must be read in this process, before the next is asked for."""
        return any(map(is_packed, self.stored_files))

    @cached_property
    def stored_files(self) -> list[Path]:
        """The files on disk, an archive once for all its members. A broken link has none."""
        found: dict[Path, None] = {}
        for path in self.files:
            with suppress(InputError):
                found[container(path)] = None
        return list(found)


def checked(path: Path, image: Regions) -> Regions | Reject:
    """The image with its id and boxes in scenemill's spelling and units, or its rejection."""
    count = len(boxes := image.arrays[BOXES])
    faults: dict[str, object] = {
        "no image id": not image.image_id or _CONTROL.search(image.image_id),
        "an impossible image size": not min(image.width, image.height) > 0
        or max(image.width, image.height) >= 2**31,
        MISMATCH: boxes.shape != (count, 4)
        or any(len(array) != count for array in image.arrays.values()),
        "boxes without features": count and not image.arrays[FEATURES].size,
        "a number that is not finite": not all(
            np.isfinite(array).all() for array in image.arrays.values()
        ),
    }
    if reason := next((reason for reason, found in faults.items() if found), None):
        return Reject(path.name, image.image_id, reason)
    if (plain := _plain_id(image.image_id)) != image.image_id:
        image = replace(image, image_id=plain, mended=(*image.mended, _OTHER_SPELLING))
    sides = np.array([image.width, image.height] * 2, np.float32)
    if sides.min() > 2 and 0 < boxes.max(initial=0) <= 1 + _PAST_THE_EDGE:
        arrays = image.arrays | {BOXES: (boxes := boxes * sides)}
        image = replace(image, arrays=arrays, mended=(*image.mended, _SHARES))
    confidences = (image.arrays.get(name) for name in (CLASS_SCORES, ATTRIBUTE_SCORES))
    faults = {
        "boxes that are not left, top, right and bottom": (boxes[:, 2:] < boxes[:, :2]).any(),
        "boxes far outside the image's width and height": (
            np.abs(boxes / sides - 0.5) > 0.5 + _PAST_THE_EDGE + 1 / sides
        ).any(),
        "confidences outside 0 to 1": any(
            each is not None and (np.abs(each - 0.5) > 0.501).any() for each in confidences
        ),
    }
    reason = next((reason for reason, found in faults.items() if found), None)
    return Reject(path.name, image.image_id, reason) if reason else image


def require_plain_id(image_id: str) -> None:
    """Raises InputError for an id that would break a line of text, or a file's name."""
    if _CONTROL.search(image_id):
        raise InputError(f"the image id {image_id!r} holds a tab or another control character")


def _plain_id(written: str) -> str:
    """Less the quotes, Python's `b''`, an image file's suffix and folder, or a float's `.0`."""
    text = quoted[2] if (quoted := _QUOTED.fullmatch(written)) else written
    if "." not in text:
        return text
    if is_image_name(text):
        return image_id(text)
    return whole[1] if (whole := re.fullmatch(r"(\d+)\.0", text)) else text


def plain_name(path: Path) -> str:
    """A file's name in lower case, less any `.gz`."""
    return path.name.lower().removesuffix(".gz")
