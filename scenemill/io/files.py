"""Files that appear whole or not at all, and their checksums."""

import hashlib
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from scenemill.io.locks import require_leases
from scenemill.io.paths import is_remote, local
from scenemill.schema.errors import InputError

_LARGEST_JSON = 1024  # MB; the remembered checksums of five million images fit


def sha256(path: Path) -> str:
    """The hexadecimal SHA-256 of a file."""
    with local(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a local temporary path, which takes the place of `path` if the block ends well."""
    temporary = temporary_in(path.parent, f".{path.name}.{uuid.uuid4().hex}")
    try:
        yield temporary
        move_into_place(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def temporary_in(folder: Path, name: str) -> Path:
    """A local path from which `move_into_place` can reach the folder's disk or store."""
    if is_remote(folder):
        return Path(tempfile.gettempdir(), name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def move_into_place(temporary: Path, path: Path) -> None:
    """A rename, or an upload. Either way a reader sees the whole new file, or else the old one."""
    if is_remote(path):
        require_leases()
        remote: Any = path
        remote.fs.put_file(str(temporary), remote.path)
        temporary.unlink()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.replace(path)


def write_json(path: Path, value: Any, indent: int = 1) -> None:
    """Writes records or plain values, atomically."""
    with replacing(path) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=indent))


def read_json[T](path: Path, kind: type[T]) -> T:
    """Reads a JSON file small enough for memory, and checks it against `kind`."""
    try:
        return msgspec.json.decode(read_small_text(path, _LARGEST_JSON), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error


def read_small_text(path: Path, megabytes: int) -> str:
    """A UTF-8 file of at most this size."""
    if path.stat().st_size > megabytes << 20:
        raise InputError(f"{path}: larger than {megabytes} MB, so not the file that was expected")
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text: {error}") from error
