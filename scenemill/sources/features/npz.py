"""A folder with a NumPy archive for each image."""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np

from scenemill.schema.errors import InputError, Reject
from scenemill.schema.regions import BOXES, FEATURES, Regions
from scenemill.sources.archives import open_binary
from scenemill.sources.features.source import (
    MISMATCH,
    UNPACKING_ERRORS,
    FeatureSource,
    Part,
    checked,
    plain_name,
)

FILES_PER_PART = 256
_KEYS = ("x", "bbox", "num_bbox", "image_w", "image_h")  # never `info`, which is a pickle


def open_npz(files: Sequence[Path]) -> FeatureSource:
    """A file's name, less `.npz`, is its image's id."""
    return FeatureSource("npz", files, partial(_parts, files))


def write_npz(folder: Path, images: Iterable[Regions]) -> None:
    """Writes `ID.npz` for each image, with no pickle in it."""
    for image in images:
        name = f"{image.image_id}.npz"
        if Path(name).name != name or name.startswith("."):
            raise InputError(f"the image id {image.image_id!r} cannot be the name of a file")
        boxes = image.arrays[BOXES]
        with (folder / name).open("xb") as file:
            np.savez(
                file,
                x=image.arrays[FEATURES],
                bbox=boxes,
                num_bbox=len(boxes),
                image_h=image.height,
                image_w=image.width,
            )


def _parts(files: Sequence[Path]) -> Iterator[Part]:
    for batch in batched(files, FILES_PER_PART):
        yield partial(map, _read, batch)


def _read(path: Path) -> Regions | Reject:
    image_id = path.name[: len(plain_name(path)) - len(".npz")]
    try:
        with open_binary(path) as file:
            archive = np.lib.npyio.NpzFile(io.BytesIO(file.read()), allow_pickle=False)
        features, boxes, *numbers = (np.asarray(archive[key]) for key in _KEYS)
        count, width, height = (int(number.item()) for number in numbers)
        if features.dtype.kind != "f" or boxes.dtype.kind not in "fiu":
            raise ValueError(f"x holds {features.dtype} and bbox {boxes.dtype}")
    except (InputError, KeyError, ValueError, OverflowError, *UNPACKING_ERRORS) as error:
        return Reject(path.name, image_id, "not an npz of region features", str(error))
    if features.ndim != 2 or boxes.shape != (count, 4):
        return Reject(path.name, image_id, MISMATCH)
    if len(features) != count:
        features = features.T  # some extractors save a column for each box
    if boxes.dtype.kind != "f":
        boxes = boxes.astype(np.float32)
    return checked(path, Regions(image_id, width, height, {BOXES: boxes, FEATURES: features}))
