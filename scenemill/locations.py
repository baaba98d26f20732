"""Paths that may lie on object storage (`s3://`, `gs://`), and the few things that differ there.

An object store has no folders, no rename and no lock. An object appears whole, though, and that
is all that receipts and manifests need.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import IO, Any, Self

# Path folds the two slashes of a URL into one, so both spellings are met.
_URL = re.compile(r"[a-z][a-z0-9]+:/")


def as_path(location: str | os.PathLike[str]) -> Path:
    """A local path, or an `ObjectPath` for a URL."""
    return ObjectPath(str(location)) if is_url(str(location)) else Path(location)


def is_url(location: str) -> bool:
    """Whether it names a place on object storage."""
    return _URL.match(location) is not None


def remove_tree(folder: Path) -> None:
    """Removes a folder and all in it, if it is there."""
    if isinstance(folder, ObjectPath):
        _storage().delete(list(_storage().list_objects(str(folder))))
    else:
        shutil.rmtree(folder, ignore_errors=True)


def file_sizes(folder: Path) -> dict[str, int]:
    """Every file under a folder, by its name from there. On object storage it is one listing."""
    if isinstance(folder, ObjectPath):
        return {name: status.st_size for name, status in folder.listing().items()}
    sizes = {}
    for parent, _, names in folder.walk():
        for name in names:
            if (path := parent / name).is_file():
                sizes[path.relative_to(folder).as_posix()] = path.stat().st_size
    return sizes


def folder_entries(folder: Path) -> dict[str, bool]:
    """The names in a folder, and whether each is a folder itself."""
    if isinstance(folder, ObjectPath):
        return {name.partition("/")[0]: "/" in name for name in folder.listing()}
    return {entry.name: entry.is_dir() for entry in os.scandir(folder)}


def read_range(path: Path, start: int, end: int) -> bytes:
    """Part of a file, without fetching the rest."""
    if isinstance(path, ObjectPath):
        return _storage().read(str(path), start, end)
    with path.open("rb") as file:
        file.seek(start)
        return file.read(end - start)


class ObjectPath(Path):
    """The parts of `Path` that scenemill uses, on Beam's file systems.

    A library that is handed one (h5py, pyarrow, safetensors) reads a local copy, which is fetched
    on first use and removed when the process ends.
    """

    def __str__(self) -> str:
        return super().__str__().replace(":/", "://", 1)

    def __fspath__(self) -> str:
        return _storage().local_copy(str(self))

    def absolute(self) -> Self:
        return self

    def resolve(self, strict: bool = False) -> Self:
        return self

    def listing(self) -> dict[str, os.stat_result]:
        """The objects under this one, by their names from here."""
        found = _storage().list_objects(str(self)).items()
        return {url[len(str(self)) + 1 :]: _status(*facts) for url, facts in sorted(found)}

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return _status(*_storage().describe(str(self)))

    def is_file(self, **_: Any) -> bool:
        return len(self.parts) > 2 and _storage().exists(str(self))

    def is_dir(self, **_: Any) -> bool:
        return bool(_storage().list_objects(str(self), limit=1))

    def exists(self, **_: Any) -> bool:
        return self.is_file() or self.is_dir()

    def mkdir(self, *_: Any, **__: Any) -> None:
        pass

    def unlink(self, missing_ok: bool = False) -> None:
        _storage().delete([str(self)])

    def iterdir(self) -> Iterator[Self]:  # type: ignore[override]
        return (self / name for name in folder_entries(self))

    def glob(self, pattern: Any, **_: Any) -> Iterator[Self]:  # type: ignore[override]
        depth = len(PurePosixPath(pattern).parts)
        return (path for path in self.rglob(pattern) if len(path.parts) == len(self.parts) + depth)

    def rglob(self, pattern: Any, **_: Any) -> Iterator[Self]:  # type: ignore[override]
        return (self / name for name in self.listing() if PurePosixPath(name).match(pattern))

    def read_bytes(self) -> bytes:
        return _storage().read(str(self))

    def read_text(self, encoding: str | None = None, *_: Any, **__: Any) -> str:
        return self.read_bytes().decode(encoding or "utf-8")

    def open(self, mode: str = "r", *rest: Any, **options: Any) -> IO[Any]:  # type: ignore[override]
        if mode == "wb":
            return _storage().create(str(self))
        if not mode.startswith("r"):
            raise ValueError(f"{self}: an object is written whole, in the mode 'wb'")
        return Path(os.fspath(self)).open(mode, *rest, **options)


def _status(size: int, changed: float) -> os.stat_result:
    nanoseconds = dict.fromkeys(("st_mtime_ns", "st_ctime_ns"), int(changed * 1e9))
    return os.stat_result((stat.S_IFREG, 0, 0, 1, 0, 0, size, *[changed] * 3), nanoseconds)


def _storage() -> ModuleType:
    # The one import that runs against the layers. Local paths never reach it, and need no Beam.
    from scenemill.pipelines import object_storage

    return object_storage
