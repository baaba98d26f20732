"""A shuffle through files: a writer leaves one bucket for each partition, in one file.

Beam's local runner would hold a GroupByKey in the driver's memory. This holds one partition.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np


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
    with path.open("rb", buffering=0) as file:
        file.seek(8 * index)
        start, end = np.frombuffer(file.read(16), "<u8").tolist()
        file.seek(start)
        return msgspec.msgpack.decode(file.read(end - start), type=kind)
