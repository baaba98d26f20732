"""Files as they are downloaded: plain, gzipped, or in a zip or a tar, alone or among many.

A file inside an archive is named by a path through it: `questions1.2.zip/val_questions.json`.
"""

import gzip
import lzma
import os
import posixpath
import re
import shutil
import tarfile
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

from scenemill.io.paths import as_path, local, stamp_from, visible_files
from scenemill.schema.errors import InputError

UNPACKING_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile),
    *(zlib.error, lzma.LZMAError, EOFError),
)
is_hidden = re.compile(r"(?:^|/)\.(?!/)").search
"""Whether a relative name, or a folder in it, begins with a dot, as what macOS adds does."""

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_opening = threading.Lock()


class _Zip:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self._file = zipfile.ZipFile(local(as_path(path)))
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise InputError(f"{path}: not a zip, or one that is cut short") from error
        self.sizes = {i.filename: i.file_size for i in self._file.infolist() if not i.is_dir()}

    def open(self, name: str) -> IO[bytes]:
        try:
            return self._file.open(name)
        except RuntimeError as error:  # a password, or Deflate64, which Windows uses for big files
            cause = f"{name} is encrypted, or packed by a method that Python lacks; unzip it first"
            raise InputError(f"{self.path}: {cause}") from error


class _Tar:
    """A tar archive. Its files are read by seeking, so a compressed one is unpacked first."""

    def __init__(self, path: str) -> None:
        self._plain = local(as_path(path))
        try:
            if not path.lower().endswith(".tar"):
                self._unpack()
            with tarfile.open(self._plain) as tar:
                entries = {posixpath.normpath(each.name): each for each in tar if not each.isdir()}
                # tarfile takes a cut or damaged header for the end.
                tar.fileobj.seek(tar.offset)
                if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError
        except (*UNPACKING_ERRORS, OSError) as error:
            if getattr(error, "errno", None):
                raise
            raise InputError(f"{path}: not a tar, or one that is cut short") from error
        self._entries = {name: entries.get(_target(name, e), e) for name, e in entries.items()}
        self.sizes = {name: entry.size for name, entry in self._entries.items()}

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        if not (entry := self._entries[name]).isfile():
            raise tarfile.ExtractError(f"{name} is a broken link, or a device")
        with tarfile.open(self._plain) as tar:  # one for each reader, so that threads can share
            yield cast(IO[bytes], tar.extractfile(entry))

    def _unpack(self) -> None:
        self._copy = tempfile.NamedTemporaryFile(prefix="scenemill-")  # noqa: SIM115 (goes with self)
        with tarfile.open(self._plain) as tar:
            tar.fileobj.seek(0)
            shutil.copyfileobj(cast(IO[bytes], tar.fileobj), self._copy, 1 << 20)
        self._copy.flush()
        self._plain = Path(self._copy.name)


def container(path: Path) -> Path:
    """The file on disk: `path` itself, or the archive that it leads through."""
    for candidate in (path, *path.parents):
        if candidate.is_file() and (candidate == path or is_archive(candidate)):
            return candidate
    if path.is_dir():
        raise InputError(f"{path}: a folder, not a file")
    raise InputError(
        f"{path}: {'a pipe or device, not a file' if path.exists() else 'no such file'}"
    )


def is_archive(path: Path | str) -> bool:
    """Whether its name is that of a zip or a tar."""
    return str(path).lower().endswith((".zip", *_TAR_SUFFIXES))


def is_packed(path: Path) -> bool:
    """Whether the content can only be read from its start."""
    return is_archive(on_disk := container(path)) or on_disk.suffix.lower() == ".gz"


def member_sizes(archive: Path | str) -> dict[str, int]:
    """The length of each file of an archive by its name, hidden ones included."""
    return _archive(str(archive)).sizes


def members(archive: Path) -> list[str]:
    """An archive's files, less the hidden ones."""
    return [name for name in member_sizes(archive) if not is_hidden(name)]


def files_in(folder: Path) -> list[Path]:
    """What a folder holds, less hidden files; within an archive, the files at any depth."""
    if folder.is_dir():
        return visible_files(folder)
    archive = container(folder)
    paths = (archive / name for name in sorted(members(archive)))
    return [path for path in paths if folder == archive or path.is_relative_to(folder)]


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked as it is read."""
    try:
        with _open_stored(path) as file:
            if path.suffix.lower() == ".gz" and not is_archive(path):
                with gzip.open(file) as unpacked:
                    yield cast(IO[bytes], unpacked)
            else:
                yield file
    except UNPACKING_ERRORS as error:
        raise InputError(f"{path}: cannot be unpacked: {error}") from error


@contextmanager
def open_member(archive: str, name: str) -> Iterator[IO[bytes]]:
    """One file of an archive. Reading it may raise any of UNPACKING_ERRORS."""
    if name not in (opened := _archive(archive)).sizes:
        raise InputError(f"{archive}: holds no {name}")
    with opened.open(name) as file:
        yield file


def _archive(path: str) -> _Zip | _Tar:
    """Its long table of contents is read once in each process."""
    version = os.getpid(), *stamp_from(as_path(path).stat())
    with _opening:
        return _read_archive(path, version)


@lru_cache(maxsize=16)
def _read_archive(path: str, _version: tuple[int, ...]) -> _Zip | _Tar:
    return _Zip(path) if path.lower().endswith(".zip") else _Tar(path)


def _target(name: str, entry: tarfile.TarInfo) -> str:
    """The name that a link stands for, or else the entry's own."""
    folder = posixpath.dirname(name) if entry.issym() else ""
    return posixpath.normpath(posixpath.join(folder, entry.linkname)) if entry.linkname else name


def _open_stored(path: Path) -> AbstractContextManager[IO[bytes]]:
    if not is_archive(on_disk := container(path)):
        return local(path).open("rb")
    if on_disk != path:
        return open_member(str(on_disk), path.relative_to(on_disk).as_posix())
    if len(names := members(path)) != 1:
        raise InputError(f"{path}: holds {len(names)} files; name one, as in {path}/NAME")
    return open_member(str(path), names[0])
