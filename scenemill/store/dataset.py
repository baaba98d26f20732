"""A finished folder of shards. Its manifest is written last: no manifest, no data set."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct

from scenemill.io.files import read_json, write_json
from scenemill.io.paths import listing, remove_tree, visible_files
from scenemill.schema.errors import InputError
from scenemill.store.provenance import Provenance
from scenemill.store.records import read_records
from scenemill.store.shards import RECEIPTS, SCRATCH, FileRecord, Receipt, is_shard_file

FORMAT_VERSION = 2
MANIFEST = "manifest.json"

Figures = dict[str, int | float | str]
"""A stage's few headline results, for the closing table."""


class Manifest(Struct, frozen=True):
    """Every file of a data set, with the totals of its receipts."""

    format_version: int
    files: dict[str, FileRecord]
    rows: dict[str, int]
    counts: dict[str, int]
    figures: Figures
    seconds: float
    provenance: Provenance = {}  # a stage's settings and inputs, by content; format 1 has none


class _Versioned(Struct):
    format_version: int


@dataclass(frozen=True)
class Dataset:
    """The output of one stage."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Dataset":
        """Reads the manifest, and none of the data."""
        path = folder / MANIFEST
        if not path.is_file():
            if not folder.exists():
                raise InputError(f"{folder}: no such folder")
            raise InputError(f"{folder}: no {MANIFEST}, so this is not a finished data set")
        version = read_json(path, _Versioned).format_version
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(f"{path}: format version {version} needs a newer scenemill")
        return cls(folder, read_json(path, Manifest))

    @classmethod
    def seal(
        cls, folder: Path, figures: Figures, seconds: float, provenance: Provenance | None = None
    ) -> "Dataset":
        """Writes the manifest of the folder's shards and other files, and clears its scratch."""
        receipts, left_over = read_receipts(folder), []
        files = {name: record for receipt in receipts for name, record in receipt.files.items()}
        for name in map(PurePosixPath, listing(folder).keys() - files.keys()):
            # A leading dot marks what an interrupted write left behind.
            if name.parts[0] in (RECEIPTS, SCRATCH, MANIFEST) or "/." in f"/{name}":
                continue
            if is_shard_file(str(name)):  # it has no receipt, so it is unfinished or replaced
                left_over.append(folder / str(name))
            else:
                files[str(name)] = FileRecord.of(folder / str(name))
        rows, counts = (dict(total) for total in totals(receipts))
        files = dict(sorted(files.items()))
        manifest = Manifest(FORMAT_VERSION, files, rows, counts, figures, seconds, provenance or {})
        write_json(folder / MANIFEST, manifest)
        for path in left_over:
            path.unlink()
        remove_tree(folder / SCRATCH)
        return cls(folder, manifest)

    def digest(self, prefixes: tuple[str, ...] = ("",)) -> str:
        """Stands for the files whose names begin so, wherever they lie."""
        files = {
            name: file for name, file in self.manifest.files.items() if name.startswith(prefixes)
        }
        return hashlib.sha256(msgspec.json.encode(files)).hexdigest()

    def checksums(self, prefixes: tuple[str, ...] = ("",)) -> dict[Path, str]:
        """The SHA-256 that each of those files should have."""
        files = self.manifest.files.items()
        return {
            self.folder / name: file.sha256 for name, file in files if name.startswith(prefixes)
        }

    def paths(self, table: str, suffix: str = ".parquet") -> list[Path]:
        """The shards of a table, in order. A table that was never written has none."""
        names = map(PurePosixPath, self.manifest.files)
        return [
            self.folder / str(n) for n in names if str(n.parent) == table and n.suffix == suffix
        ]

    def records[T: Struct](self, table: str, kind: type[T]) -> Iterator[T]:
        """A table's records, with one shard in memory at a time."""
        for path in self.paths(table):
            yield from read_records(path, kind)

    def rows(self, table: str) -> int:
        """How many rows a table has."""
        return self.manifest.rows.get(table, 0)

    def missing_files(self) -> list[str]:
        """The files that are gone or have another size."""
        sizes = {name: status.st_size for name, status in listing(self.folder).items()}
        return [name for name, file in self.manifest.files.items() if sizes.get(name) != file.size]


def read_receipts(folder: Path) -> list[Receipt]:
    """The receipts of the shards finished so far."""
    return [read_json(path, Receipt) for path in visible_files(folder / RECEIPTS, ".json")]


def totals(receipts: list[Receipt]) -> tuple[Counter[str], Counter[str]]:
    """The rows and the counts of the receipts, added up."""
    rows: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for receipt in receipts:
        rows.update(receipt.rows)
        counts.update(receipt.counts)
    return rows, counts
