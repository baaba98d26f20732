"""A folder with a NumPy archive for each image."""

import io
import tokenize
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from scenemill.schema.errors import InputError, Reject
from scenemill.schema.regions import BOXES, FEATURES, Regions
from scenemill.sources.archives import UNPACKING_ERRORS, open_binary
from scenemill.sources.features.source import (
    FLOATS,
    MAX_IMAGE_BYTES,
    MISMATCH,
    TOO_LARGE,
    FeatureSource,
    Part,
    checked,
    plain_name,
    require_plain_id,
)

FILES_PER_PART = 256
# Never `info`, which is a pickle.
_SIZE_KEYS = {"npz": ("image_w", "image_h"), "openvqa": ("width", "height")}
_SLASH = "%2F"  # in the name of a file whose image's id is a path
# NumPy and zipfile have no one error for a damaged file. A MemoryError is a header that overstates.
_DAMAGE = (
    *(InputError, KeyError, ValueError, OverflowError, MemoryError, RuntimeError),
    *(SyntaxError, tokenize.TokenError, TypeError, *UNPACKING_ERRORS),
)


def open_npz(files: Sequence[Path]) -> FeatureSource:
    """A file's name, less `.npz`, is its image's id."""
    return FeatureSource("npz", files, partial(_parts, files))


def write_npz(folder: Path, images: Iterable[Regions], layout: str = "npz") -> None:
    """Writes `ID.npz` for each image, with no pickle in it.

    `mcan` has a column of `x` for each box, and `openvqa` has its own names for the image's size.
    """
    for image in images:
        require_plain_id(image.image_id)
        if (name := image.image_id.replace("/", _SLASH)).startswith("."):
            raise InputError(f"the image id {image.image_id!r} would make a hidden file")
        boxes, features = image.arrays[BOXES], image.arrays[FEATURES]
        keys = _SIZE_KEYS.get(layout, _SIZE_KEYS["npz"])
        arrays: dict[str, Any] = dict(zip(keys, (image.width, image.height), strict=True))
        arrays |= {"x": features.T if layout == "mcan" else features, "bbox": boxes}
        with (folder / f"{name}.npz").open("xb") as file:
            np.savez(file, num_bbox=len(boxes), **arrays)


def _parts(files: Sequence[Path]) -> Iterator[Part]:
    for batch in batched(files, FILES_PER_PART):
        yield partial(map, _read, batch)


def _read(path: Path) -> Regions | Reject:
    image_id = path.name[: len(plain_name(path)) - len(".npz")].replace(_SLASH, "/")
    try:
        features, boxes, *numbers = _load(path)
        width, height, *stated = (int(number.item()) for number in numbers)
        [count] = stated or [len(boxes)]
        if features.dtype not in FLOATS or boxes.dtype.kind not in "fiu":
            raise ValueError(f"x holds {features.dtype} and bbox {boxes.dtype}")
    except _DAMAGE as error:
        return Reject(path.name, image_id, "not an npz of region features", str(error))
    if features.ndim != 2 or boxes.shape != (count, 4):
        return Reject(path.name, image_id, MISMATCH)
    if len(features) != count or (features.shape[1] == count and np.isfortran(features)):
        features = features.T  # some extractors save a column for each box
    if boxes.dtype not in FLOATS:
        boxes = boxes.astype(np.float32)
    return checked(path, Regions(image_id, width, height, {BOXES: boxes, FEATURES: features}))


def _load(path: Path) -> list[np.ndarray]:
    with open_binary(path) as file:
        content = file.read(MAX_IMAGE_BYTES + 1)
    if len(content) <= MAX_IMAGE_BYTES:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if sum(member.file_size for member in archive.infolist()) <= MAX_IMAGE_BYTES:
            held = {name.removesuffix(".npy") for name in archive.namelist()}
            sizes = _SIZE_KEYS["openvqa" if "width" in held else "npz"]
            keys = ("x", "bbox", *sizes, *(held & {"num_bbox"}))
            members = (archive.open(f"{key}.npy") for key in keys)
            return [np.lib.format.read_array(member, allow_pickle=False) for member in members]
    raise ValueError(TOO_LARGE)
