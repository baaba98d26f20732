"""GloVe's text files, plain or in the zip that they are published in."""

import io
import zipfile
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from scenemill.schema.errors import InputError


def read_glove(path: Path, wanted: Collection[str], size: int) -> dict[str, np.ndarray]:
    """The vectors of the wanted words, streamed. Of a zip's files, the one of this size is read."""
    try:
        if path.suffix.lower() != ".zip":
            with path.open(encoding="utf-8-sig") as lines:
                return _read_lines(str(path), lines, wanted, size)
        with zipfile.ZipFile(path) as archive:
            name = _member(path, archive.namelist(), size)
            with io.TextIOWrapper(archive.open(name), encoding="utf-8-sig") as lines:
                return _read_lines(f"{path}/{name}", lines, wanted, size)
    except (UnicodeDecodeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: {error}") from error


def _member(path: Path, names: list[str], size: int) -> str:
    texts = [name for name in names if name.endswith(".txt") and not name.startswith("__MACOSX/")]
    fitting = texts if len(texts) == 1 else [name for name in texts if f".{size}d" in name]
    if len(fitting) != 1:
        raise InputError(f"{path}: expected one .txt file of {size}d vectors, found {texts}")
    return fitting[0]


def _read_lines(
    source: str, lines: Iterable[str], wanted: Collection[str], size: int
) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    empty = True
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        if empty:  # a file of another size or kind fails at once, whatever is wanted
            _parse(f"{source}: line {number}", line, size)
            empty = False
        word = line.partition(" ")[0]
        # The largest file has a few entries with spaces, which come after their first word's own.
        if word in wanted and word not in vectors:
            vectors[word] = _parse(f"{source}: line {number}", line, size)
    if empty:
        raise InputError(f"{source}: no word vectors")
    return vectors


def _parse(place: str, line: str, size: int) -> np.ndarray:
    numbers = line.partition(" ")[2].split()
    if len(numbers) != size:
        raise InputError(f"{place}: expected a word and {size} numbers, found {len(numbers)}")
    try:
        return np.asarray_chkfinite(numbers, dtype=np.float32)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error
