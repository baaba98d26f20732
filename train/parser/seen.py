"""Digests of what a parser has read, so that a test can tell new wordings and programs."""

import hashlib
from pathlib import Path

import msgspec

from scenemill.io.files import replacing, sha256
from scenemill.parse.seq2graph.words import Words
from scenemill.schema.errors import InputError
from scenemill.schema.program import Program
from scenemill.sources.archives import container

SEEN = "seen.bin"
_BYTES = 8


def digest(value: Words | Program) -> bytes:
    """The same in every process, unlike `hash`."""
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=_BYTES).digest()


def file_digest(path: Path) -> str:
    """Of a question file, which may be one of many in a zip."""
    on_disk = container(path)
    return sha256(on_disk) + str(path).removeprefix(str(on_disk))


def write_seen(folder: Path, digests: set[bytes]) -> None:
    """One digest after another."""
    with replacing(folder / SEEN) as temporary:
        temporary.write_bytes(b"".join(sorted(digests)))


def read_seen(folder: Path) -> set[bytes]:
    """What `write_seen` wrote."""
    data = (folder / SEEN).read_bytes()
    if not data or len(data) % _BYTES:
        raise InputError(f"{folder / SEEN}: cut short")
    return {data[start : start + _BYTES] for start in range(0, len(data), _BYTES)}
