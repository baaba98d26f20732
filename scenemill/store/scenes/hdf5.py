"""One HDF5 shard of a scene store: every image's boxes end to end, uncompressed."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from scenemill.io.files import sha256
from scenemill.io.paths import local
from scenemill.schema.errors import InputError
from scenemill.schema.regions import BOXES, Arrays, Regions
from scenemill.store.scenes.symbols import TOP_VALUES

SCORES, VECTORS, RELATIONS = "scores", "vectors", "relations"
IMAGE_ID, WIDTH, HEIGHT = "image_id", "width", "height"
OFFSETS, RELATION_OFFSETS = "offsets", "relation_offsets"
POSITION = "position"  # of each image among those of its shard, in the file that was imported
PER_IMAGE = (IMAGE_ID, WIDTH, HEIGHT, OFFSETS, RELATION_OFFSETS, POSITION)
_OFFSETS_OF = {BOXES: OFFSETS, RELATIONS: RELATION_OFFSETS}
_VECTOR_FORMS = (VECTORS, TOP_VALUES)
_WRITTEN_BYTES = 4 << 20


def join(images: Sequence[Regions], names: Collection[str]) -> Arrays:
    """The datasets that describe these images, and those of `names` that they have, end to end."""
    arrays = {
        IMAGE_ID: np.array([image.image_id for image in images], h5py.string_dtype()),
        WIDTH: np.array([image.width for image in images], np.int32),
        HEIGHT: np.array([image.height for image in images], np.int32),
    }
    for name, offsets in _OFFSETS_OF.items():
        if name in images[0].arrays:
            lengths = [len(image.arrays[name]) for image in images]
            arrays[offsets] = np.cumsum([0, *lengths], dtype=np.int64)
    for name in images[0].arrays:
        if name in names:
            arrays[name] = np.concatenate([image.arrays[name] for image in images])
    return arrays


def write_shard(path: Path, images: Sequence[Regions], positions: Sequence[int]) -> None:
    """Writes contiguous datasets, so that `SceneShard` can find an image's bytes."""
    # Through a Python file, since HDF5's own crashes the process when the disk fills.
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.update(join(images, ()) | {POSITION: np.array(positions, np.int32)})
        for name, first in images[0].arrays.items():
            parts = [image.arrays[name] for image in images]
            shape = (sum(map(len, parts)), *first.shape[1:])
            dtype = np.result_type(*{part.dtype for part in parts})
            dataset, start = file.create_dataset(name, shape, dtype), 0
            # A little at a time: joining them all would double the memory, and take longer.
            for batch in batched(parts, _WRITTEN_BYTES * len(parts) // (dataset.nbytes + 1) + 1):
                rows = np.concatenate(batch, dtype=dtype)
                dataset[start : start + len(rows)] = rows
                start += len(rows)


class _Array(NamedTuple):
    """Where a dataset lies in its file. `offsets` are the rows at which the images begin."""

    position: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offsets: list[int]


class _Index(NamedTuple):
    widths: list[int]
    heights: list[int]
    source_order: list[int]
    arrays: dict[str, _Array]


class SceneShard:
    """Reads rows straight from the file: no handle is held, so forking and pickling work."""

    def __init__(self, path: Path, checksum: str = "") -> None:
        self.path = path
        self._unchecked = checksum  # if given, it is compared before the first row is read
        self._file = local(path)  # a sealed shard never changes, so it is fetched once
        with self._open() as file:
            self.ids: list[str] = [name.decode() for name in file[IMAGE_ID][:]]

    @property
    def box_counts(self) -> np.ndarray:
        """How many boxes each image has."""
        return np.diff(self._index.arrays[BOXES].offsets)

    @property
    def source_order(self) -> list[int]:
        """The rows in the order of the imported file, if there was one."""
        return self._index.source_order

    @property
    def names(self) -> Collection[str]:
        """The arrays that it has for each box or relation."""
        return self._index.arrays.keys()

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of a box's row in each array."""
        return {name: each.shape for name, each in self._index.arrays.items() if name != RELATIONS}

    @property
    def sizes(self) -> dict[str, tuple[int, int]]:
        """The width and height of each image, by id."""
        return dict(zip(self.ids, zip(*self._index[:2], strict=True), strict=True))

    def read(self, row: int, names: Collection[str] | None = None) -> Regions:
        """One image, with those of `names` that the shard has, or with all of its arrays."""
        if self._unchecked and sha256(self._file) != self._unchecked:
            raise InputError(f"{self.path}: wrong checksum, so the store is damaged")
        index, arrays, self._unchecked = self._index, {}, ""
        with self._file.open("rb", buffering=0) as file:
            for name, (position, dtype, shape, offsets) in index.arrays.items():
                if names is None or name in names:
                    start = offsets[row]
                    array = arrays[name] = np.empty((offsets[row + 1] - start, *shape), dtype)
                    file.seek(position + start * array.strides[0])
                    if file.readinto(array.data) != array.nbytes:
                        raise InputError(f"{self.path}: cut short within {self.ids[row]}")
        return Regions(self.ids[row], index.widths[row], index.heights[row], arrays)

    @cached_property
    def _index(self) -> _Index:
        """Read on first use, so that opening a store reads nothing but its ids."""
        with self._open() as file:
            images, length = len(self.ids), file.id.get_filesize()
            offsets = {name: _offsets(file, name, images) for name in {*file} & {*_OFFSETS_OF}}
            arrays = {}
            for name in (name for name in file if name not in PER_IMAGE):
                dataset, rows = file[name], offsets[RELATIONS if name == RELATIONS else BOXES]
                position = dataset.id.get_offset() or length  # an empty dataset has none
                fits = position + dataset.nbytes <= length and dataset.dtype.kind in "fiu"
                if not fits or len(dataset) != rows[-1]:
                    raise ValueError(f"{name} is not where the offsets say")
                arrays[name] = _Array(position, dataset.dtype, dataset.shape[1:], rows)
            widths, heights = (file[name][:].tolist() for name in (WIDTH, HEIGHT))
            order = np.argsort(file.get(POSITION, range(images))).tolist()
            if {len(widths), len(heights), len(order)} != {images}:
                raise ValueError("its lists of images differ in length")
            if not arrays.keys() >= {BOXES, SCORES} or arrays.keys().isdisjoint(_VECTOR_FORMS):
                raise ValueError("it lacks boxes, scores or vectors")
            return _Index(widths, heights, order, arrays)

    @contextmanager
    def _open(self) -> Iterator[h5py.File]:
        try:
            # Many shared disks have no locks. With the default driver, HDF5 would refuse a file
            # that the caller has open with them.
            with h5py.File(self._file, driver="stdio", locking=False) as file:
                yield file
        # h5py has no error of its own, and reports damage as any of these.
        except (OSError, KeyError, RuntimeError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{self.path}: damaged, or not a shard of scenes: {error}") from error


def _offsets(file: h5py.File, name: str, images: int) -> list[int]:
    """The rows of `name` at which the images begin, and its end."""
    offsets = file[_OFFSETS_OF[name]][:]
    if offsets.shape != (images + 1,) or offsets[0] or (np.diff(offsets) < 0).any():
        raise ValueError(f"{_OFFSETS_OF[name]} is out of order")
    return offsets.tolist()
