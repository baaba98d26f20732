"""A shuffle through files: a writer leaves one bucket for each partition, in one file.

Beam's local runner would hold a GroupByKey in the driver's memory. This holds one partition.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from scenemill.locations import read_range


def partition_of(key: str, partitions: int) -> int:
    """The same on every machine, unlike `hash`."""
    return zlib.crc32(key.encode()) % partitions


def write_buckets(path: Path, buckets: Sequence[Any]) -> None:
    """Writes a table of offsets, then the buckets."""
    encoded = [msgspec.msgpack.encode(bucket) for bucket in buckets]
    offsets = np.cumsum([8 * (len(encoded) + 1), *map(len, encoded)], dtype="<u8")
    with path.open("wb") as file:
        file.writelines([offsets.tobytes(), *encoded])


def read_bucket[T](path: Path, index: int, kind: type[T]) -> T:
    """One bucket, without reading the others."""
    start, end = np.frombuffer(read_range(path, 8 * index, 8 * index + 16), "<u8").tolist()
    return msgspec.msgpack.decode(read_range(path, start, end), type=kind)
