"""Cuts one huge JSON array or object into spans of whole records, for workers to parse apart.

The scan follows only quotes and brackets, in NumPy. A worker's parser checks everything else.
"""

import codecs
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal

import msgspec
import numpy as np
from msgspec import Raw, Struct

from scenemill.io.files import replacing
from scenemill.io.paths import as_path, read_range
from scenemill.schema.errors import InputError
from scenemill.sources.archives import is_packed, open_binary

SPAN_BYTES = 16 << 20
MAX_SPAN_RECORDS = 400_000  # tiny records take far more memory than bytes
MAX_RECORD_BYTES = 64 << 20
MAX_DEPTH = 32
_BLOCK_BYTES = 1 << 20  # fits the processor's cache
_WHITESPACE = b" \t\r\n"

Shape = Literal["array", "object"]
_BRACKETS: dict[Shape, bytes] = {"array": b"[]", "object": b"{}"}


class Span(Struct, frozen=True):
    """Bytes `start` to `end` of the unpacked content of `source`: `count` records from `first`."""

    source: str
    shape: Shape
    start: int
    end: int
    first: int
    count: int
    unpacked: str = ""  # a plain copy, when the source is packed

    def read(self) -> bytes:
        """The span's bytes."""
        return read_range(as_path(self.unpacked or self.source), self.start, self.end)


def plan_spans(path: Path, shape: Shape, unpack_to: Path, size: int = SPAN_BYTES) -> list[Span]:
    """The spans of a file. A packed one is also copied to `unpack_to`, where workers can seek."""
    if not is_packed(path):
        return [span for span, _ in _scan(path, shape, size)]
    spans: list[Span] = []
    with replacing(unpack_to) as copy, copy.open("wb") as plain:
        # Copied as it is scanned, so that a bad file is refused before it fills the disk.
        for span, pieces in _scan(path, shape, size):
            plain.writelines(pieces if spans else [bytes(span.start), *pieces])
            spans.append(msgspec.structs.replace(span, unpacked=str(unpack_to)))
    return spans


def stream_spans(path: Path, shape: Shape, size: int = SPAN_BYTES) -> Iterator[tuple[Span, bytes]]:
    """Each span with its bytes, in order, with no copy on disk."""
    return ((span, b"".join(pieces)) for span, pieces in _scan(path, shape, size))


def split_records(span: Span, data: bytes) -> dict[str, Raw]:
    """A span's records, still unparsed, by key or by position in the array."""
    if not span.count and len(data) > _BLOCK_BYTES:  # unlike records, these are not cut into spans
        raise InputError(f"{span.source}: holds bare numbers or strings, where records should be")
    opening, closing = _BRACKETS[span.shape][:1], _BRACKETS[span.shape][1:]
    # Each span but the first begins at the comma after a record; a stand-in record precedes it.
    lead = b"" if span.first == 0 else b"0" if span.shape == "array" else b'"\\u0000":0'
    document = b"".join((opening, lead, data, closing))
    try:
        if span.shape == "array":
            items = msgspec.json.decode(document, type=list[Raw])[bool(lead) :]
            return {f"record {number}": raw for number, raw in enumerate(items, span.first + 1)}
        records = msgspec.json.decode(document, type=dict[str, Raw])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        place = f"counting from byte {span.start - 1 - len(lead):,}"
        raise InputError(f"{span.source}: {error}, {place}") from error
    records.pop("\0", None)
    if len(records) < span.count:
        raise InputError(f"{span.source}: the key {_repeated_key(document)!r} occurs twice")
    return records


def opening_shape(path: Path) -> Shape:
    """Whether the file holds an array or an object."""
    with open_binary(path) as file:
        return _read_opening(path, file)


def _read_opening(source: Path, file: IO[bytes]) -> Shape:
    """Leaves the file just after the opening bracket."""
    head = file.read(_BLOCK_BYTES)
    content = head.removeprefix(codecs.BOM_UTF8).lstrip(_WHITESPACE)
    if not content:
        raise InputError(f"{source}: the file is empty")
    if content[:1] not in b"[{" or b"\0" in content[:4]:
        raise InputError(f"{source}: not JSON in UTF-8: it begins with {content[:16]!r}")
    file.seek(len(head) - len(content) + 1)
    return "array" if content[:1] == b"[" else "object"


def _scan(path: Path, shape: Shape, size: int) -> Iterator[tuple[Span, list[bytes]]]:
    """Each span, and the pieces that make up its bytes."""
    with open_binary(path) as file:
        if (found := _read_opening(path, file)) != shape:
            raise InputError(f"{path}: holds a JSON {found}, where an {shape} was expected")
        start = last_end = offset = file.tell()
        first, records, depth, quoted = 0, 0, 1, 0
        pieces: list[bytes] = []
        for block, blanked in _blocks(file, min(size, _BLOCK_BYTES)):
            positions, steps, quoted = _brackets(blanked, quoted)
            depths = depth + np.cumsum(steps)
            if depths.max(initial=0) > MAX_DEPTH:
                raise InputError(f"{path}: nested more than {MAX_DEPTH} deep")
            ends = positions[(depths == 1) & (steps < 0)]
            if len(closings := positions[depths == 0]):
                close = int(closings[0])
                _check_ending(path, shape, block[close:] + file.read(_BLOCK_BYTES))
                count = records + int((ends < close).sum()) - first
                span = Span(str(path), shape, start, offset + close, first, count)
                yield span, [*pieces, block[:close]]
                return
            pieces.append(block)
            if len(ends):
                cut = int(ends[-1]) + 1
                records, last_end = records + len(ends), offset + cut
                if last_end - start >= size or records - first >= MAX_SPAN_RECORDS:
                    span = Span(str(path), shape, start, last_end, first, records - first)
                    yield span, [*pieces[:-1], block[:cut]]
                    start, first, pieces = last_end, records, [block[cut:]]
            depth, offset = depth + int(steps.sum()), offset + len(block)
            if offset - last_end > MAX_RECORD_BYTES:
                limit = f"{MAX_RECORD_BYTES >> 20} MB"
                raise InputError(f"{path}: record {records + 1:,} is longer than {limit}")
    raise InputError(f"{path}: the file is cut short, after {records:,} whole records")


def _blocks(file: IO[bytes], size: int) -> Iterator[tuple[bytes, bytes]]:
    """Each block, and a copy with escaped quotes blanked. A block never ends inside an escape."""
    while blanked := (block := file.read(size)):
        if b"\\" in block:
            blanked = block.replace(b"\\\\", b"..").replace(b'\\"', b"..")
            if blanked.endswith(b"\\") and (escaped := file.read(1)):
                block, blanked = block + escaped, blanked + b"."
        yield block, blanked


def _brackets(block: bytes, quoted: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The brackets outside strings, +1 or -1 for each, and whether the block ends in a string."""
    data = np.frombuffer(block + bytes(-len(block) % 64), np.uint8)
    folded = data | 0x20  # makes square brackets curly
    positions = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
    # A bracket is inside a string when an odd number of quotes precede it. Count 64 at a time.
    quotes = np.packbits(data == ord('"'), bitorder="little").view("<u8")
    through_word = np.cumsum(np.bitwise_count(quotes), dtype=np.uint8) + np.uint8(quoted)
    words, bits = positions >> 6, (positions & 63).astype(np.uint64)
    before = through_word[words] - np.bitwise_count(quotes[words] >> bits)
    positions = positions[before & 1 == 0]
    return positions, np.where(folded[positions] == ord("{"), 1, -1), int(through_word[-1] & 1)


def _check_ending(source: Path, shape: Shape, ending: bytes) -> None:
    if ending.rstrip(_WHITESPACE) != _BRACKETS[shape][1:]:
        raise InputError(f"{source}: not one JSON {shape}: it goes on with {ending[:16]!r}")


def _repeated_key(document: bytes) -> str:
    # Unlike msgspec, json can show every pair.
    pairs = json.loads(document, object_pairs_hook=list)
    return str(Counter(key for key, _ in pairs).most_common(1)[0][0])
