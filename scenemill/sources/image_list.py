"""Image files in the order of their ids, held so compactly that millions fit in memory."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenemill.schema.image import ImageFile
from scenemill.sources.image_files import repeated_id
from scenemill.sources.walking import Skipped

_AT_ONCE = 1 << 12
_POOL = pa.system_memory_pool()  # Arrow's own would keep what is freed


class ImageList:
    """A file that is listed twice is `skipped`. Two files with one id raise InputError.

    Files are addressed by row, and `rows` holds all of them in the order of their ids.
    """

    def __init__(self, files: Iterable[ImageFile], skipped: Skipped) -> None:
        places: dict[tuple[str, str, str], int] = {}  # what a file's name has besides its stem
        chunks, numbers, hashes = [], array("i"), array("q")
        for batch in batched(files, _AT_ONCE):
            numbers.extend(places.setdefault(_place(file), len(places)) for file in batch)
            hashes.extend(hash(file.image_id) for file in batch)
            chunks.append(
                pa.array([file.image_id for file in batch], pa.large_string(), memory_pool=_POOL)
            )
        self._places, self._numbers = list(places), np.asarray(numbers)
        self._ids = pa.chunked_array(chunks, pa.large_string()).combine_chunks(_POOL)
        del chunks
        self._by_hash = np.argsort(hashes, stable=True).astype(np.int32)
        self._hashes = np.asarray(hashes)[self._by_hash]
        self.rows = pc.sort_indices(self._ids, memory_pool=_POOL).to_numpy().astype(np.int32)
        if len(repeats := np.flatnonzero(self._hashes[1:] == self._hashes[:-1])):
            self._drop_repeats(repeats, skipped)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, image_id: object) -> bool:
        return bool(self.find([str(image_id)])[0] >= 0)

    def find(self, image_ids: Sequence[str]) -> np.ndarray:
        """The row of each id, or -1."""
        if not len(self):
            return np.full(len(image_ids), -1)
        wanted = np.fromiter(map(hash, image_ids), np.int64, len(image_ids))
        places = np.searchsorted(self._hashes, wanted) % len(self._hashes)
        return np.where(self._hashes[places] == wanted, self._by_hash[places], -1)

    def files(self, rows: np.ndarray) -> list[ImageFile]:
        """The files of some rows."""
        files = []
        for key, number in zip(self._ids.take(rows).to_pylist(), self._numbers[rows], strict=True):
            archive, folder, suffix = self._places[number]
            name = folder + key.rpartition("/")[2] + suffix
            files.append(ImageFile(key, archive, name) if archive else ImageFile(key, name))
        return files

    def _drop_repeats(self, repeats: np.ndarray, skipped: Skipped) -> None:
        for place in repeats.tolist():
            first, second = self.files(self._by_hash[place : place + 2])
            if first != second:
                raise repeated_id(first, second)
        skipped["paths that are listed twice"] += len(repeats)
        self.rows = self.rows[~np.isin(self.rows, self._by_hash[repeats + 1])]


def _place(file: ImageFile) -> tuple[str, str, str]:
    """Its archive, if any, and what its name has before and after the last part of its id."""
    folder, slash, name = (file.member or file.path).rpartition("/")
    stem = file.image_id.rpartition("/")[2]
    assert name.startswith(stem)
    return file.member and file.path, folder + slash, name[len(stem) :]
