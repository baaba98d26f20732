"""Files as they are downloaded: plain, gzipped, zipped alone, or one of many in a zip.

A file inside a zip is named by a path through it: `questions1.2.zip/val_balanced_questions.json`.
"""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

from scenemill.io.paths import as_path, local, stamp_from, visible_files
from scenemill.schema.errors import InputError

UNPACKING_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)
_HIDDEN = re.compile(r"(?:^|/)\.(?!/)").search


def container(path: Path) -> Path:
    """The file on disk: `path` itself, or the zip that it leads through."""
    for candidate in (path, *path.parents):
        if candidate.is_file() and (candidate == path or is_zip(candidate)):
            return candidate
    if path.is_dir():
        raise InputError(f"{path}: a folder, not a file")
    raise InputError(
        f"{path}: {'a pipe or device, not a file' if path.exists() else 'no such file'}"
    )


def is_zip(path: Path) -> bool:
    """Goes by the name."""
    return path.suffix.lower() == ".zip"


def is_packed(path: Path) -> bool:
    """Whether the content can only be read from its start."""
    return container(path).suffix.lower() in (".zip", ".gz")


def members(archive: Path) -> list[str]:
    """A zip's files, less the hidden ones, such as those that macOS adds."""
    names = open_archive(str(archive)).namelist()
    return [name for name in names if not name.endswith("/") and not _HIDDEN(name)]


def files_in(folder: Path) -> list[Path]:
    """What a folder holds, less hidden files; within a zip, the files at any depth."""
    if folder.is_dir():
        return visible_files(folder)
    archive = container(folder)
    paths = (archive / name for name in sorted(members(archive)))
    return [path for path in paths if folder == archive or path.is_relative_to(folder)]


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked as it is read."""
    try:
        with _open(path) as file:
            yield file
    except UNPACKING_ERRORS as error:
        raise InputError(f"{path}: cannot be unpacked: {error}") from error


def open_member(archive: str, name: str) -> IO[bytes]:
    """One file of a zip. Reading it may raise any of UNPACKING_ERRORS."""
    try:
        return open_archive(archive).open(name)
    except KeyError:
        raise InputError(f"{archive}: holds no {name}") from None
    except RuntimeError as error:  # a password, or Deflate64, which Windows uses for large files
        cause = f"{name} is encrypted, or packed by a method that Python lacks; unzip it first"
        raise InputError(f"{archive}: {cause}") from error


def open_archive(path: str) -> zipfile.ZipFile:
    """A zip, whose long table of contents is read once in each process."""
    status = as_path(path).stat()
    return _open_archive(path, (os.getpid(), *stamp_from(status)))


@lru_cache(maxsize=16)
def _open_archive(path: str, _version: tuple[int, ...]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(local(as_path(path)))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{path}: not a zip, or one that is cut short") from error


def _open(path: Path) -> IO[bytes]:
    on_disk = container(path)
    if on_disk.suffix.lower() == ".gz":
        return cast(IO[bytes], gzip.open(local(path)))
    if not is_zip(on_disk):
        return local(path).open("rb")
    if on_disk != path:
        return open_member(str(on_disk), path.relative_to(on_disk).as_posix())
    if len(names := members(path)) != 1:
        raise InputError(f"{path}: holds {len(names)} files; name one, as in {path}/NAME")
    return open_member(str(path), names[0])
