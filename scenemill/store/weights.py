"""Safetensors files that carry a checksum of their own tensors."""

from pathlib import Path

import msgspec
import xxhash

from scenemill.io.files import replacing
from scenemill.io.paths import local
from scenemill.schema.errors import InputError
from scenemill.store.verification import require_intact

_METADATA, _CHECKSUM = "__metadata__", "xxh3"
_LONGEST_HEADER = 100_000_000  # safetensors' own limit


def write_weights(path: Path, content: bytes) -> None:
    """Writes what `safetensors.torch.save` gave, atomically, with the checksum in its metadata."""
    end = 8 + int.from_bytes(content[:8], "little")
    header, tensors = msgspec.json.decode(content[8:end]), memoryview(content)[end:]
    header.setdefault(_METADATA, {})[_CHECKSUM] = xxhash.xxh3_128_hexdigest(tensors)
    text = msgspec.json.encode(header)
    text += b" " * (-len(text) % 8)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines([len(text).to_bytes(8, "little"), text, tensors])


def is_whole(path: Path) -> bool:
    """Whether the tensors have their checksum. Files of format 1, and of others, carry none."""
    with local(path).open("rb") as file:
        length = min(int.from_bytes(file.read(8), "little"), _LONGEST_HEADER)
        try:
            recorded = msgspec.json.decode(file.read(length))[_METADATA][_CHECKSUM]
        except (msgspec.DecodeError, KeyError, TypeError, UnicodeDecodeError):
            return True  # safetensors judges the header
        found = xxhash.xxh3_128()
        while block := file.read(1 << 20):
            found.update(block)
    return found.hexdigest() == recorded


def require_whole(weights: Path, *others: str) -> None:
    """Raises InputError if a model's weights, or the `others` in its folder, were changed."""
    if not is_whole(weights):
        raise InputError(f"{weights}: damaged, as its tensors lack their checksum")
    require_intact(weights.parent, weights.name, *others)
