"""The two TSV layouts: a line for each image, with its arrays in base64."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pybase64

from scenemill.schema.errors import InputError, Reject
from scenemill.schema.regions import (
    ATTRIBUTE_IDS,
    BOXES,
    CLASS_IDS,
    DETECTIONS,
    FEATURES,
    Regions,
)
from scenemill.sources.features import source
from scenemill.sources.features.long_lines import first_lines, line_parts
from scenemill.sources.features.number_types import float_type
from scenemill.sources.features.source import FeatureSource, Part, checked, require_plain_id

_COLUMNS: dict[str, tuple[str, ...]] = {
    "bottom-up": ("id", "width", "height", "count", BOXES, FEATURES),
    "lxmert": ("id", "height", "width", *DETECTIONS, "count", BOXES, FEATURES),
}
_TYPES = dict.fromkeys((BOXES, FEATURES, *DETECTIONS), "<f4") | dict.fromkeys(
    (CLASS_IDS, ATTRIBUTE_IDS), "<i8"
)


def open_tsv(files: Sequence[Path]) -> FeatureSource:
    """One file or several. The number of columns tells the layout."""
    found = {path: _sniff(path) for path in files}
    layout, newline, _ = found[files[0]]
    for path, (other, _, _) in found.items():
        if other != layout:
            raise InputError(f"{path}: has the {other} layout, but {files[0].name} has {layout}")

    def parts() -> Iterator[Part]:
        for path, (_, _, floats) in found.items():
            yield from line_parts(path, partial(_parse, path, layout, floats))

    return FeatureSource(layout, files, parts, newline)


def write_tsv(file: IO[bytes], images: Iterable[Regions], layout: str, newline: str) -> None:
    """Writes a line for each image."""
    for image in images:
        require_plain_id(image.image_id)
        plain = {"id": image.image_id, "width": image.width, "height": image.height}
        plain["count"] = len(image.arrays[BOXES])
        fields = [
            pybase64.b64encode(image.arrays[name].astype(_TYPES[name], copy=False).tobytes())
            if name in _TYPES
            else str(plain[name]).encode()
            for name in _COLUMNS[layout]
        ]
        file.write(b"\t".join(fields) + newline.encode())


def _sniff(path: Path) -> tuple[str, str, str]:
    """The layout, the line ending, and the type of the features."""
    by_tabs = {len(columns) - 1: layout for layout, columns in _COLUMNS.items()}
    lines = [line for line in first_lines(path) if line.count(b"\t") in by_tabs]
    if not lines:
        raise InputError(
            f"{path}: not a feature file: its lines have neither the 6 tab-separated columns of "
            "bottom-up nor the 10 of LXMERT, nor VinVL's id and JSON"
        )
    features = []
    for line in lines[:4]:
        with suppress(ValueError):
            features.append(_decoded(line.rpartition(b"\t")[2]))
    newline = "\r\n" if lines[0].endswith(b"\r\n") else "\n"
    return by_tabs[lines[0].count(b"\t")], newline, float_type(b"".join(features))


def _parse(path: Path, layout: str, floats: str, line: bytes, start: int) -> Regions | Reject:
    columns = _COLUMNS[layout]
    # With a limit, split does not walk the features, which are nearly all of the line.
    values = line.split(b"\t", len(columns) - 1)
    reason = "the wrong number of columns"
    try:
        fields = dict(zip(columns, values, strict=True))
        reason = "an id that is not UTF-8, or a size that is not a whole number"
        image_id = fields["id"].strip().decode()
        sizes = (fields[name].removesuffix(b".0") for name in ("width", "height", "count"))
        width, height, count = map(int, sizes)
        reason = "an array that is cut short or not base64"
        data = {name: _decoded(text) for name, text in fields.items() if name in _TYPES}
        reason = source.MISMATCH
        features = np.frombuffer(data.pop(FEATURES), floats).reshape(count, -1 if count else 0)
        arrays = {name: _counted(name, each, count) for name, each in data.items()}
    except ValueError:
        record = values[0][:80].decode(errors="replace").strip()
        return Reject(path.name, record, reason, f"the line at byte {start}")
    mended = () if floats == "<f4" else (f"features read as {np.dtype(floats)}",)
    return checked(path, Regions(image_id, width, height, arrays | {FEATURES: features}, mended))


def _decoded(text: bytes) -> bytes:
    """Python 3 writes bytes as `b'...'`, which the layouts' own scripts, for Python 2, did not."""
    if (text := text.strip()).startswith(b"b'"):
        text = text[2:-1]
    return pybase64.b64decode(text, validate=True)


def _counted(name: str, data: bytes, count: int) -> np.ndarray:
    """An array whose length is known, so that its bytes tell its precision. Raises ValueError."""
    shape = (count, 4) if name == BOXES else (count,)
    if count < 0 or (count and len(data) / math.prod(shape) not in (2, 4, 8)):
        raise ValueError
    own = f"{_TYPES[name][:2]}{len(data) // math.prod(shape)}" if count else _TYPES[name]
    array = np.frombuffer(data, own).reshape(shape)
    # Whole pixels, as integers, would read as floats that are all but zero.
    if name == BOXES and 0 < array.max(initial=0) < np.finfo(array.dtype).tiny * 2:
        array = array.view(own.replace("f", "i"))
    return array.astype(_TYPES[name], copy=False)
