"""Digests of the wordings and programs that a parser trained on, so a test can tell new ones."""

import hashlib
from pathlib import Path

import msgspec

from scenemill.parse.seq2graph.words import Words
from scenemill.schema.program import Program
from scenemill.store.files import replacing

SEEN = "seen.bin"
_BYTES = 8


def digest(value: Words | Program) -> bytes:
    """The same in every process, unlike `hash`."""
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=_BYTES).digest()


def write_seen(folder: Path, digests: set[bytes]) -> None:
    """One digest after another."""
    with replacing(folder / SEEN) as temporary:
        temporary.write_bytes(b"".join(sorted(digests)))


def read_seen(folder: Path) -> set[bytes]:
    """What `write_seen` wrote."""
    data = (folder / SEEN).read_bytes()
    return {data[start : start + _BYTES] for start in range(0, len(data), _BYTES)}
