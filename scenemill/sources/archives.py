"""Files as they are downloaded: plain, gzipped, zipped alone, or one of many in a zip.

A file inside a zip is named by a path through it: `questions1.2.zip/val_balanced_questions.json`.
"""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

from scenemill.locations import as_path
from scenemill.schema.errors import InputError


def container(path: Path) -> Path:
    """The file on disk: `path` itself, or the zip that it leads through."""
    for candidate in (path, *path.parents):
        if candidate.is_file() and (candidate == path or is_zip(candidate)):
            return candidate
    raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")


def is_zip(path: Path) -> bool:
    """Goes by the name."""
    return path.suffix.lower() == ".zip"


def is_packed(path: Path) -> bool:
    """Whether the content can only be read from its start."""
    return container(path).suffix.lower() in (".zip", ".gz")


def members(archive: Path) -> list[str]:
    """A zip's files, less the hidden ones that macOS adds."""
    names = open_archive(str(archive)).namelist()
    return [name for name in names if name.rpartition("/")[2][:1] not in ("", ".")]


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked as it is read."""
    try:
        with _open(path) as file:
            yield file
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: cannot be unpacked: {error}") from error


def read_lines(path: Path) -> list[str]:
    """The lines of a small text file, stripped, less the blank ones."""
    with open_binary(path) as file:
        try:
            lines = file.read().decode("utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: not UTF-8 text: {error}") from error
    return [line.strip() for line in lines if line.strip()]


def open_archive(path: str) -> zipfile.ZipFile:
    """A zip, whose long table of contents is read once in each process."""
    status = as_path(path).stat()
    return _open_archive(path, (os.getpid(), status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=16)
def _open_archive(path: str, _version: tuple[int, ...]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(as_path(path))
    except zipfile.BadZipFile as error:
        raise InputError(f"{path}: not a zip, or one that is cut short") from error


def _open(path: Path) -> IO[bytes]:
    on_disk = container(path)
    if on_disk.suffix.lower() == ".gz":
        return cast(IO[bytes], gzip.open(path))
    if not is_zip(on_disk):
        return path.open("rb")
    names = members(on_disk)
    if on_disk == path and len(names) != 1:
        raise InputError(f"{path}: holds {len(names)} files; name one, as in {path}/NAME")
    member = names[0] if on_disk == path else path.relative_to(on_disk).as_posix()
    if member not in names:
        raise InputError(f"{on_disk}: holds no {member}")
    return open_archive(str(on_disk)).open(member)
