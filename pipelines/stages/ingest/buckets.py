"""A shuffle through files: a writer leaves a bucket for each partition, all in one file.

Beam's local runner would hold a GroupByKey in the driver's memory. This holds a few partitions.
"""

import zlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from scenemill.io.paths import read_range


def partition_of(key: str, partitions: int) -> int:
    """The same on every machine, unlike `hash`."""
    return zlib.crc32(key.encode()) % partitions


def write_buckets(path: Path, buckets: Sequence[Any]) -> None:
    """Writes a table of offsets, then the buckets."""
    encoded = [msgspec.msgpack.encode(bucket) for bucket in buckets]
    offsets = np.cumsum([8 * (len(encoded) + 1), *map(len, encoded)], dtype="<u8")
    with path.open("wb") as file:
        file.writelines([offsets.tobytes(), *encoded])


def read_offsets(path: Path, first: int, count: int) -> list[int]:
    """Where so many buckets begin, and where the last one ends."""
    return np.frombuffer(read_range(path, 8 * first, 8 * (first + count + 1)), "<u8").tolist()


def read_buckets(path: Path, offsets: Sequence[int]) -> list[memoryview]:
    """Neighbouring buckets, still encoded. They take one request."""
    data = memoryview(read_range(path, offsets[0], offsets[-1]))
    return [data[start - offsets[0] : end - offsets[0]] for start, end in pairwise(offsets)]


def read_bucket[T](path: Path, index: int, kind: type[T]) -> T:
    """One bucket, without reading the others."""
    return msgspec.msgpack.decode(read_buckets(path, read_offsets(path, index, 1))[0], type=kind)
