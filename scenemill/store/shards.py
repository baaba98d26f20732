"""The shard, which is the unit of retry, and the receipt that says it is finished."""

import re
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from scenemill.io.files import move_into_place, read_json, sha256, temporary_in, write_json
from scenemill.io.paths import visible_files
from scenemill.schema.counts import REJECTS, fate_key, reason_key
from scenemill.schema.errors import InputError, Reject
from scenemill.store.records import to_table

RECEIPTS = "receipts"
SCRATCH = "scratch"


class FileRecord(Struct, frozen=True):
    """What a finished file holds."""

    sha256: str
    size: int

    @classmethod
    def of(cls, path: Path) -> "FileRecord":
        """Measures the file at `path`."""
        return cls(sha256(path), path.stat().st_size)


class Receipt(Struct, frozen=True):
    """Written after a shard's files. It carries the counts too, as some runners have no metrics."""

    files: dict[str, FileRecord]
    rows: dict[str, int]
    counts: dict[str, int]


def shard_name(index: int) -> str:
    """The name of the shard with this number."""
    return f"part-{index:05d}"


def is_shard_file(name: str) -> bool:
    """Whether a name within a data set is that of a numbered shard of a table."""
    return re.fullmatch(r"[^/]+/part-\d{5,}\.(h5|parquet)", name) is not None


def receipt_path(folder: Path, shard: str) -> Path:
    """Where a shard's receipt lies once the shard is finished."""
    return folder / RECEIPTS / f"{shard}.json"


def finished_shards(folder: Path) -> set[str]:
    """The names of the shards that have receipts."""
    return {path.stem for path in visible_files(folder / RECEIPTS, ".json")}


def intact_receipt(folder: Path, shard: str) -> Receipt | None:
    """The shard's receipt, if its files are all there with their checksums."""
    try:
        receipt = read_json(receipt_path(folder, shard), Receipt)
        intact = all(FileRecord.of(folder / name) == file for name, file in receipt.files.items())
    except (InputError, FileNotFoundError):
        return None
    return receipt if intact else None


def resume_shards(folder: Path, shards: Collection[str]) -> dict[str, Receipt]:
    """The receipts of those shards that are intact. A damaged one loses its receipt."""
    receipts = {}
    for shard in finished_shards(folder).intersection(shards):
        if receipt := intact_receipt(folder, shard):
            receipts[shard] = receipt
        else:
            receipt_path(folder, shard).unlink()
    return receipts


class ShardWriter:
    """Writes one shard: a file `TABLE/SHARD.SUFFIX` for each table, then the receipt.

    As a context manager it finishes the shard, or on an error removes its temporary files.
    """

    def __init__(self, folder: Path, shard: str) -> None:
        self.folder = folder
        self.shard = shard
        self.counts: Counter[str] = Counter()
        self.rejects: list[Reject] = []
        self._rows: dict[str, int] = {}
        self._pending: dict[str, Path] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self.finish()
        finally:
            for temporary in self._pending.values():
                temporary.unlink(missing_ok=True)

    def file(self, table: str, suffix: str, rows: int) -> Path:
        """A temporary path for the caller to write. `finish` moves it into place."""
        temporary = temporary_in(self.folder / SCRATCH, f"{uuid.uuid4().hex}{suffix}")
        self._pending[f"{table}/{self.shard}{suffix}"] = temporary
        self._rows[table] = rows
        return temporary

    def write_table(self, table: str, rows: pa.Table) -> None:
        """Writes an Arrow table as it is."""
        pq.write_table(rows, self.file(table, ".parquet", len(rows)), compression="zstd")

    def write_records[T: Struct](
        self, table: str, records: Sequence[T], kind: type[T], key: str
    ) -> None:
        """Writes records in the order of `key`, so that the rows do not depend on the runner."""
        self.write_table(table, to_table(sorted_by_unique_key(records, key, table), kind))

    def count(self, unit: str, read: int) -> None:
        """Notes how many images or questions were read, of which `rejects` were set aside."""
        self.counts[fate_key(unit, "read")] = read
        self.counts[fate_key(unit, "rejected")] = len(self.rejects)

    def finish(self) -> Receipt:
        """Moves the files into place and leaves the receipt."""
        if self.rejects:
            self.write_table(REJECTS, to_table(sorted(self.rejects), Reject))
            self.counts.update(reason_key("rejected", reject.reason) for reject in self.rejects)
        files = {name: FileRecord.of(path) for name, path in sorted(self._pending.items())}
        for name, temporary in self._pending.items():
            move_into_place(temporary, self.folder / name)
        receipt = Receipt(files, self._rows, dict(sorted(self.counts.items())))
        write_json(receipt_path(self.folder, self.shard), receipt)
        return receipt


def sorted_by_unique_key[T](records: Sequence[T], key: str, table: str) -> list[T]:
    """Sorts by an attribute, and refuses a value that is repeated."""
    ordered = sorted(records, key=attrgetter(key))
    for previous, current in pairwise(map(attrgetter(key), ordered)):
        if previous == current:
            raise InputError(f"{table}: the {key} {current!r} occurs twice")
    return ordered
