"""The inputs of the grounding score: where a model looked, and the objects that questions name."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, Struct

from scenemill.sources.json_records import Id, JsonFormat

MAX_ATTENTION_BYTES = 4 << 20


class Attention(NamedTuple):
    """One question's attention on n regions."""

    question_id: str
    regions: np.ndarray  # (n, 4) corners, as shares of the image
    weights: np.ndarray  # (n,)


class _Attention(Struct, rename="camel", gc=False):
    question_id: Id
    attention: list[list[float]]


class _Pointers(Struct, rename="camel", gc=False):
    question: dict[str, Id] = {}
    full_answer: dict[str, Id] = {}


class _Annotated(Struct, gc=False):
    annotations: _Pointers | None = None


_decode_attention = msgspec.json.Decoder(_Attention).decode
_decode_annotated = msgspec.json.Decoder(_Annotated).decode


def read_attentions(path: Path, objects: bool) -> Iterator[Attention]:
    """Square maps, or with `objects` rows of `[x0, y0, x1, y1, weight]`."""

    def parse(_key: str, raw: Raw) -> Attention:
        if len(raw) > MAX_ATTENTION_BYTES:
            raise ValueError(f"an attention may take at most {MAX_ATTENTION_BYTES >> 20} MB")
        record = _decode_attention(raw)
        layout = _boxes if objects else _cells
        return Attention(str(record.question_id), *layout(record.attention))

    return JsonFormat("attentions", "array", parse).read_strictly(path)


def read_named_objects(questions: Path) -> Iterator[tuple[str, list[str] | None]]:
    """Each question's id, with an object's id for every mention in it and in its full answer."""
    return JsonFormat("GQA questions", "object", _parse_named).read_strictly(questions)


def _parse_named(key: str, raw: Raw) -> tuple[str, list[str] | None]:
    if (named := _decode_annotated(raw).annotations) is None:
        return key, None
    return key, [str(item) for item in (*named.question.values(), *named.full_answer.values())]


def _cells(rows: list[list[float]]) -> tuple[np.ndarray, np.ndarray]:
    size = len(rows)
    if {len(row) for row in rows} != {size}:
        raise ValueError("the map is not square; for rows of boxes, add --object-attentions")
    return _grid(size), np.array(rows).ravel()


@lru_cache(maxsize=4)
def _grid(size: int) -> np.ndarray:
    """As in the released evaluator, a map's first index runs from left to right."""
    corners = np.indices((size, size)).reshape(2, -1).T
    grid = np.hstack([corners, corners + 1]) / size
    grid.flags.writeable = False  # it is shared
    return grid


def _boxes(rows: list[list[float]]) -> tuple[np.ndarray, np.ndarray]:
    if any(len(row) != 5 for row in rows):
        raise ValueError("each row must be [x0, y0, x1, y1, weight]")
    array = np.array(rows).reshape(-1, 5)
    boxes = array[:, :4]
    if (boxes < 0).any() or (boxes > 1).any() or (boxes[:, 2:] <= boxes[:, :2]).any():
        raise ValueError("a box must have an area, and corners from 0 to 1, not in pixels")
    return boxes, array[:, 4]
