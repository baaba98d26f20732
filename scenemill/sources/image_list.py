"""Image files in the order of their ids, at some 80 bytes each, so that millions fit in memory."""

from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenemill.schema.image import ImageFile
from scenemill.sources.image_files import repeated_id
from scenemill.sources.walking import Skipped

_AT_ONCE = 1 << 14


class ImageList:
    """A file that is listed twice is `skipped`. Two files with one id raise InputError.

    Files are addressed by row, and `rows` holds all of them in the order of their ids.
    """

    def __init__(self, files: Iterable[ImageFile], skipped: Skipped) -> None:
        places: dict[tuple[str, str], int] = {}  # the archive, if any, and the folder
        ids, names, numbers, hashes = [], [], [np.empty(0, np.int32)], [np.empty(0, np.int64)]
        for batch in batched(files, _AT_ONCE):
            parts = [(file.member or file.path).rpartition("/") for file in batch]
            keys = (
                (file.member and file.path, folder + slash)
                for file, (folder, slash, _) in zip(batch, parts, strict=True)
            )
            numbers.append(np.fromiter((places.setdefault(k, len(places)) for k in keys), np.int32))
            names.append(pa.array([name for _, _, name in parts], pa.large_string()))
            ids.append(pa.array(own := [file.image_id for file in batch], pa.large_string()))
            hashes.append(_hashes(own))
        self._places, self._numbers = list(places), np.concatenate(numbers)
        self._ids, self._names = _joined(ids), _joined(names)
        self._by_hash = np.argsort(unsorted := np.concatenate(hashes), stable=True)
        self._hashes = unsorted[self._by_hash]
        self.rows = pc.sort_indices(self._ids).to_numpy().view(np.int64)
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
        places = np.searchsorted(self._hashes, wanted := _hashes(image_ids)) % len(self._hashes)
        return np.where(self._hashes[places] == wanted, self._by_hash[places], -1)

    def files(self, rows: np.ndarray) -> list[ImageFile]:
        """The files of some rows."""
        ids, names = (column.take(rows).to_pylist() for column in (self._ids, self._names))
        places = (self._places[number] for number in self._numbers[rows].tolist())
        return [
            ImageFile(key, archive, folder + name) if archive else ImageFile(key, folder + name)
            for key, name, (archive, folder) in zip(ids, names, places, strict=True)
        ]

    def _drop_repeats(self, repeats: np.ndarray, skipped: Skipped) -> None:
        for place in repeats.tolist():
            first, second = self.files(self._by_hash[place : place + 2])
            if first != second:
                raise repeated_id(first, second)
        skipped["paths that are listed twice"] += len(repeats)
        self.rows = self.rows[~np.isin(self.rows, self._by_hash[repeats + 1])]


def _hashes(image_ids: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(hash, image_ids), np.int64, len(image_ids))


def _joined(arrays: list[pa.Array]) -> pa.Array:
    joined = pa.chunked_array(arrays, pa.large_string()).combine_chunks()
    arrays.clear()
    return joined
