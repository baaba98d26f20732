"""Paths on a local disk, or through fsspec on object storage (`s3://`, `gs://`).

Both kinds are typed as `Path`, whose methods they share. The functions here cover what differs.
"""

import atexit
import hashlib
import os
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, cast

type Location = str | os.PathLike[str]
Stamp = tuple[int, int, int]

# Path folds the two slashes of a URL into one, so both spellings are met.
_URL = re.compile(r"([a-z][a-z0-9]+):/+")


def as_path(location: Location) -> Path:
    """A local path, or a remote one for a URL."""
    if not (url := _URL.match(text := str(location))):
        return Path(location)
    from scenemill.io.remote import remote_path  # fsspec takes as long to import as `--help` does

    return cast(Path, remote_path(url[1], text[url.end() :]))


def is_remote(location: Location) -> bool:
    """Whether it names a place on object storage."""
    return _URL.match(str(location)) is not None


def is_path(value: object) -> bool:
    """Whether it is a path of either kind."""
    return hasattr(value, "with_suffix")


def local(path: Path) -> Path:
    """The file itself, or a copy of an object, for libraries that read only local files.

    Each version of an object is downloaded once, and removed when the process ends.
    """
    if not is_remote(path):
        return path
    version = hashlib.sha256(_system(path).ukey(_key(path)).encode() + str(path).encode())
    copy = _copies() / version.hexdigest() / path.name
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_copies()) as folder:
            _system(path).get_file(_key(path), part := f"{folder}/part")
            Path(part).replace(copy)
    return copy


def read_range(path: Path, start: int, end: int) -> bytes:
    """Part of a file, in one request."""
    if is_remote(path):
        return _system(path).cat_file(_key(path), start=start, end=end) if end > start else b""
    with path.open("rb") as file:
        file.seek(start)
        return file.read(end - start)


def stamp_from(status: Any) -> Stamp:
    """The size and times that change when a file does, from what `stat` gives."""
    if isinstance(status, os.stat_result):
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return status.st_size, status.st_mtime_ns, status.st_mtime_ns


def listing(folder: Path) -> dict[str, Any]:
    """The `stat` of every file under a folder, by its name from there."""
    if is_remote(folder):
        return cast(Any, folder).listing()
    files = (parent / name for parent, _, names in folder.walk() for name in names)
    return {path.relative_to(folder).as_posix(): path.stat() for path in files if path.is_file()}


def folder_entries(folder: Path) -> dict[str, bool]:
    """The names in a folder, and whether each is a folder itself. A missing folder has none."""
    try:
        if not is_remote(folder):
            return {entry.name: entry.is_dir() for entry in os.scandir(folder)}
        inside, entries = f"{_key(folder)}/", _system(folder).ls(_key(folder), detail=True)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    kinds = {each["name"].rstrip("/"): each["type"] == "directory" for each in entries}
    return {name[len(inside) :]: kinds[name] for name in kinds if name.startswith(inside)}


def visible_files(folder: Path, suffix: str = "") -> list[Path]:
    """A folder's entries that end so, in order, less the hidden ones."""
    names = sorted(folder_entries(folder))
    return [folder / name for name in names if name.endswith(suffix) and name[0] != "."]


def remove_tree(folder: Path) -> None:
    """Removes a folder and all in it, if it is there."""
    if not is_remote(folder):
        return shutil.rmtree(folder, ignore_errors=True)
    for name in listing(folder):
        (folder / name).unlink(missing_ok=True)


def _system(path: Any) -> Any:
    return path.fs


def _key(path: Any) -> str:
    return path.path.rstrip("/")


@cache
def _copies() -> Path:
    folder = tempfile.mkdtemp(prefix="scenemill-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
