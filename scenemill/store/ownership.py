"""The one rule for every output: nothing is replaced or deleted unless scenemill wrote it.

A folder is ours if it holds a record that we wrote and can parse. A file is ours if it parses,
whole, as the output of the command that would replace it. An input is never an output.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from scenemill.io.files import read_json, write_json
from scenemill.io.locks import LOCK, exclusive
from scenemill.io.paths import folder_entries, is_remote, local, remove_tree, visible_files
from scenemill.schema.errors import InputError
from scenemill.store.dataset import MANIFEST
from scenemill.store.provenance import differences

Inputs = Iterable[Path | None]
Reader = Callable[[Path], object]
"""Raises InputError or ValueError unless the whole file is of its kind."""

_LONGEST_LINE = 1 << 24


class Origin(NamedTuple):
    """What a folder's work is made from, and the file that records it."""

    file: str
    kind: Any  # the type that the file parses as
    value: object
    discard: Sequence[str] = ()  # unfinished work in these folders gives way to another origin
    upgrade: Callable[[Any], object] | None = None  # from the record of an earlier format


def check_output_file(path: Path, read: Reader, inputs: Inputs = (), force: bool = False) -> None:
    """Raises InputError unless the file may be written: it is new, empty, ours, or `force`d."""
    check_place(path, inputs)
    if path.is_dir():
        raise InputError(f"{path}: a folder; name a file to write")
    if path.exists() and not (path.is_file() and (force or _parses(path, read))):
        raise InputError(f"{path}: already holds something else; name a new file, or give --force")


def check_place(path: Path, inputs: Inputs) -> None:
    """Raises InputError if an output would be or hold an input, or cannot be written."""
    place = str(path.absolute().resolve())
    for given in filter(None, inputs):
        if f"{given.absolute().resolve()}/".startswith(f"{place}/"):
            raise InputError(f"{path}: is or holds the input {given}; name another output")
    if not is_remote(path):
        parent = next(folder for folder in path.absolute().parents if folder.exists())
        if not (path.is_dir() or (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK))):
            raise InputError(f"{path}: cannot be written, as {parent} is not a writable folder")


def lines_of(kind: Any, padding: bytes = b"") -> Reader:
    """A reader that takes only lines that are records of `kind`, byte for byte as we write them."""

    def read(path: Path) -> None:
        with local(path).open("rb") as file:
            while line := file.readline(_LONGEST_LINE):
                record = line.strip(b"\n" + padding)
                if record and msgspec.json.encode(msgspec.json.decode(record, type=kind)) != record:
                    raise ValueError("not as we write it")

    return read


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yields an empty local folder for making `out`, which no other run makes meanwhile.

    Its name is fixed, so the next run clears what a killed one left.
    """
    if is_remote(out):
        with tempfile.TemporaryDirectory(prefix="scenemill-") as name:
            yield Path(name)
        return
    folder = out.absolute().with_name(f".{out.name}.partial")
    with exclusive(folder, wait=False):
        try:
            remove_tree(work := folder / "work")
            work.mkdir(parents=True)
            yield work
        finally:
            remove_tree(folder)


@contextmanager
def own_folder(folder: Path, records: Mapping[str, Any], inputs: Inputs = ()) -> Iterator[None]:
    """Holds a folder that is new, empty, or has one of `records`, by name, of its type."""
    check_place(folder, inputs)
    ours = any(holds(folder / name, kind) for name, kind in records.items())
    taken = any((folder / name).exists() for name in records) or visible_files(folder)
    if not ours and (folder.is_file() or taken):
        raise InputError(f"{folder}: already holds something else; name a new folder")
    is_new = not folder.exists()
    with exclusive(folder, wait=False):
        try:
            yield
        except BaseException:
            if is_new and folder_entries(folder).keys() == {LOCK}:
                remove_tree(folder)
            raise


def holds(path: Path, kind: Any) -> bool:
    """Whether it is a JSON file of this type."""
    return path.is_file() and _parses(path, lambda path: read_json(path, kind), empty=False)


def keep_origin(folder: Path, origin: Origin) -> None:
    """Records the origin in a folder that is ours. Raises InputError if it holds another's work."""
    path = folder / origin.file
    before = read_json(path, object) if path.is_file() else None
    if before and origin.upgrade:
        before = origin.upgrade(before)
    if before == origin.value:
        return
    if (folder / MANIFEST).is_file() or (before and not origin.discard):
        changed = ["its inputs or options"]
        if isinstance(before, dict) and isinstance(origin.value, dict):
            changed = differences(before, origin.value)
        raise InputError(
            f"{folder}: holds earlier work that differs in {', '.join(changed)}; "
            "write to a new folder, or delete this one"
        )
    for name in origin.discard:
        remove_tree(folder / name)
    write_json(path, origin.value)


def _parses(path: Path, read: Reader, empty: bool = True) -> bool:
    if not path.stat().st_size:
        return empty
    with suppress(InputError, ValueError, RecursionError):
        read(path)
        return True
    return False
