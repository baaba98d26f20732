"""Cuts files with a long line for each image into parts that workers read apart."""

import codecs
import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from scenemill.schema.errors import InputError, Reject
from scenemill.schema.regions import Regions
from scenemill.sources.archives import UNPACKING_ERRORS, is_packed, open_binary
from scenemill.sources.features import source
from scenemill.sources.features.source import Part

Parse = Callable[[bytes, int], Regions | Reject]
"""Takes a line, and the byte at which it begins."""

_BLOCK_BYTES = 4 << 20
_FIRST_LINES, _FIRST_LINE_BYTES = 20, 16 << 20


def first_lines(path: Path) -> Iterator[bytes]:
    """A few lines, from which a file's layout is told."""
    with open_binary(path) as file:
        for _ in range(_FIRST_LINES):
            if (line := file.readline(_FIRST_LINE_BYTES).removeprefix(codecs.BOM_UTF8)).strip():
                yield line


def line_parts(path: Path, parse: Parse) -> Iterator[Part]:
    """A packed file has the same parts as a plain one, but they share its one stream."""
    with open_binary(path) as file:
        while file.peek(1):  # type: ignore[attr-defined]
            start = file.tell()
            end = start + source.PART_BYTES
            if is_packed(path):
                yield partial(_read_packed, file, path, parse, end)
            else:
                yield partial(_read_span, path, parse, start, end)
            if file.tell() < end:
                file.seek(end - 1)
                _rest_of_line(file, path)


def _read_packed(file: IO[bytes], path: Path, parse: Parse, end: int) -> Iterator[Regions | Reject]:
    try:
        yield from _read_lines(file, path, parse, end)
    except UNPACKING_ERRORS as error:
        raise InputError(f"{path}: cannot be unpacked: {error}") from error


def _read_span(path: Path, parse: Parse, start: int, end: int) -> Iterator[Regions | Reject]:
    with path.open("rb") as file:
        file.seek(start)
        yield from _read_lines(file, path, parse, end)


def _read_lines(file: IO[bytes], path: Path, parse: Parse, end: int) -> Iterator[Regions | Reject]:
    """The lines that begin before `end`."""
    while (start := file.tell()) < end and (block := file.read(min(_BLOCK_BYTES, end - start))):
        # Lines this long are found several times faster in memory than by a file's readline.
        block += b"" if block.endswith(b"\n") else _rest_of_line(file, path)
        for line in io.BytesIO(block):
            if (text := line.removeprefix(codecs.BOM_UTF8)) and not text.isspace():
                yield parse(text, start)
            start += len(line)


def _rest_of_line(file: IO[bytes], path: Path) -> bytes:
    start = file.tell()
    if len(rest := file.readline(source.MAX_IMAGE_BYTES)) == source.MAX_IMAGE_BYTES:
        raise InputError(f"{path}: the line around byte {start:,} has {source.TOO_LARGE}")
    return rest
