"""Refuses a key that occurs twice, in input of any size."""

from collections.abc import Sequence

import numpy as np

from scenemill.schema.errors import InputError


class UniqueKeys:
    """Remembers the keys of `source` as hashes, which take eight bytes each."""

    def __init__(self, source: object) -> None:
        self._source = source
        self._seen = np.empty(0, np.int64)

    def admit(self, keys: Sequence[str]) -> None:
        """Raises InputError for the first key that was met before."""
        hashes = np.fromiter(map(hash, keys), np.int64)
        self._seen = seen = np.sort(np.concatenate([self._seen, np.sort(hashes)]), kind="stable")
        if len(repeats := seen[1:][seen[1:] == seen[:-1]]):
            repeated = keys[int(np.isin(hashes, repeats).argmax())]
            raise InputError(f"{self._source}: the key {repeated!r} occurs twice")
