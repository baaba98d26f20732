"""GloVe's text files: plain, gzipped, or in the zip that they are published in."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from scenemill.schema.errors import InputError
from scenemill.sources.archives import is_archive, members
from scenemill.sources.lines import stream_lines


def read_glove(path: Path, wanted: Collection[str], size: int) -> dict[str, np.ndarray]:
    """The vectors of the wanted words, streamed. Of a zip's files, the one of this size is read."""
    if is_archive(path):
        path /= _member(path, size)
    vectors: dict[str, np.ndarray] = {}
    empty = True
    for number, line in stream_lines(path):
        if empty:  # a file of another size or kind fails at once, whatever is wanted
            _parse(f"{path}: line {number}", line, size)
            empty = False
        word = line.partition(" ")[0]
        # The largest file has a few entries with spaces, which come after their first word's own.
        if word in wanted and word not in vectors:
            vectors[word] = _parse(f"{path}: line {number}", line, size)
        if len(vectors) == len(wanted):
            break
    if empty:
        raise InputError(f"{path}: no word vectors")
    return vectors


def _member(path: Path, size: int) -> str:
    texts = [name for name in members(path) if name.endswith(".txt")]
    fitting = texts if len(texts) == 1 else [name for name in texts if f".{size}d" in name]
    if len(fitting) != 1:
        raise InputError(f"{path}: expected one .txt file of {size}d vectors, found {texts}")
    return fitting[0]


def _parse(place: str, line: str, size: int) -> np.ndarray:
    numbers = line.partition(" ")[2].split()
    if len(numbers) != size:
        raise InputError(f"{place}: expected a word and {size} numbers, found {len(numbers)}")
    try:
        return np.asarray_chkfinite(numbers, dtype=np.float32)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error
