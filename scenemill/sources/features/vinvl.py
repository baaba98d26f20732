"""VinVL's and Oscar's layout: TSVs of an id and JSON, for features, labels and image sizes.

Six numbers follow each box's features: its corners, width and height, as shares of the image.
"""

import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
import numpy as np
import pybase64
from msgspec import Struct

from scenemill.io.paths import Stamp, local, stamp_from
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.labels import tidy
from scenemill.schema.regions import BOXES, DETECTIONS, FEATURES, Regions
from scenemill.schema.vocabulary import NULL, Vocabulary
from scenemill.sources.archives import container, files_in, is_packed, open_binary
from scenemill.sources.features.long_lines import first_lines, line_parts
from scenemill.sources.features.source import (
    MAX_IMAGE_BYTES,
    MISMATCH,
    FeatureSource,
    Part,
    checked,
    plain_name,
    require_plain_id,
)
from scenemill.sources.vocabularies import PublishedLists, Synonyms

_PLACE = 6  # the numbers that place a box
_ROUNDING = 0.02  # of a side


class _Object(Struct, gc=False):
    rect: tuple[float, float, float, float]
    name: str = msgspec.field(name="class", default="")
    conf: float = 1
    attributes: list[str] = []
    attr_scores: list[float] = []
    feature: str = ""  # the extractor's own output has each box's features here


class _Row(Struct, gc=False):
    """What any of the files says of an image."""

    num_boxes: int | None = None
    features: str = ""
    objects: list[_Object] | None = None
    image_w: int = 0
    image_h: int = 0
    width: int = 0
    height: int = 0


class _Set(NamedTuple):
    """A file of features, the files that go with it, and the ids of their labels."""

    features: Path
    others: tuple[Path, ...]
    classes: dict[str, int]
    attributes: dict[str, int]


def is_vinvl(path: Path) -> bool:
    """Whether it is any of the layout's files."""
    return _first_row(path) is not None


def open_vinvl(files: Sequence[Path]) -> FeatureSource:
    """Files of features, each with the labels and sizes that are beside it and named like it."""
    groups: dict[tuple[Path, str], dict[Path, _Row]] = defaultdict(dict)
    beside = [path for path in files_in(files[0].parent) if plain_name(path).endswith(".tsv")]
    for path in dict.fromkeys([*files, *beside]):
        if row := _first_row(path):
            groups[_family(path)][path] = row
    sets, classes, attributes = [], set[str](), set[str]()
    for family in dict.fromkeys(map(_family, files)):
        rows = groups[family]
        if not (own := [path for path in rows if rows[path].features] or _with_features(rows)):
            continue
        if len(own) > 1:
            raise InputError(f"{own[0]} and {own[1]} both hold features; move one away")
        sets.append((own[0], tuple(path for path in rows if path != own[0])))
        for found in _all_objects(path for path in rows if rows[path].objects is not None):
            classes.add(tidy(found.name))
            attributes.update(map(tidy, found.attributes[:1]))
    if not sets:
        raise InputError(f"{files[0]}: has VinVL's labels or sizes, but no features lie beside it")
    names = [sorted(each - {""}) for each in (classes, attributes)]
    ids = [{name: number for number, name in enumerate([*each, ""])} for each in names]
    lists: list[list[Synonyms]] = [[(name,) for name in (*each, NULL)] for each in names]

    def parts() -> Iterator[Part]:
        for features, others in sets:
            yield from line_parts(features, partial(_parse, _Set(features, others, *ids)))

    used = [path for features, others in sets for path in (features, *others)]
    labels = PublishedLists(lists[0], lists[1], []) if names[0] else None
    return FeatureSource("vinvl", used, parts, labels=labels)


def write_oscar(folder: Path, images: Iterable[Regions], vocabulary: Vocabulary | None) -> None:
    """Writes the three TSVs, each with its `.lineidx`, and `data.yaml`, which names them."""
    names = ("feature", "label", "hw")
    with ExitStack() as stack:
        files = [
            [
                stack.enter_context((folder / f"{name}.{end}").open("wb"))
                for end in ("tsv", "lineidx")
            ]
            for name in names
        ]
        for image in images:
            require_plain_id(image.image_id)
            for (tsv, index), value in zip(files, _rows(image, vocabulary), strict=True):
                index.write(b"%d\n" % tsv.tell())
                tsv.write(b"%s\t%s\n" % (image.image_id.encode(), msgspec.json.encode(value)))
    (folder / "data.yaml").write_text("".join(f"{name}: {name}.tsv\n" for name in names))


def _rows(image: Regions, vocabulary: Vocabulary | None) -> tuple[object, object, object]:
    boxes, count = image.arrays[BOXES], len(image.arrays[BOXES])
    shares = boxes / np.array([image.width, image.height] * 2, np.float32)
    placed = np.hstack([image.arrays[FEATURES], shares, shares[:, 2:] - shares[:, :2]])
    objects: list[dict[str, object]] = [{"class": "", "rect": box} for box in boxes.tolist()]
    columns = [image.arrays[name].tolist() for name in DETECTIONS]
    for found, (name, score, attribute, weight) in zip(
        objects, zip(*columns, strict=True), strict=True
    ):
        found["conf"] = score
        if vocabulary:
            found["class"] = vocabulary.classes.names[name] if score else ""
        if vocabulary and weight:
            found |= {
                "attributes": [vocabulary.attributes.names[attribute]],
                "attr_scores": [weight],
            }
    encoded = pybase64.b64encode_as_string(placed.astype("<f4").tobytes())
    size = [{"height": image.height, "width": image.width}]
    return {"num_boxes": count, "features": encoded}, objects, size


def _family(path: Path) -> tuple[Path, str]:
    """`train.label.tsv` goes with `train.feature.tsv`, and `label.tsv` with `feature.tsv`."""
    return path.parent, plain_name(path).rpartition(".tsv")[0].rpartition(".")[0]


def _with_features(rows: dict[Path, _Row]) -> list[Path]:
    return [path for path, row in rows.items() if row.objects and row.objects[0].feature]


def _first_row(path: Path) -> _Row | None:
    """The first that says anything, as an image without boxes may not."""
    found = None
    for line in first_lines(path):
        if line.count(b"\t") > 2:
            return None
        try:
            found = _decode(line)[1]
        except ValueError:
            continue
        if found.features or found.objects or found.width:
            break
    return found if found != _Row() else None


def _decode(line: bytes) -> tuple[str, _Row]:
    """Raises ValueError for a line of any other kind."""
    key, *values = line.strip().split(b"\t", 3)
    if len(values) == 2:
        return key.decode(), _Row(int(values[0]), values[1].decode())
    [value] = values
    if value.startswith(b"{"):
        return key.decode(), msgspec.json.decode(value, type=_Row, strict=False)
    if b'"rect"' in value or value == b"[]":
        return key.decode(), _Row(objects=msgspec.json.decode(value, type=list[_Object]))
    return key.decode(), msgspec.json.decode(value, type=tuple[_Row], strict=False)[0]


def _all_objects(paths: Iterable[Path]) -> Iterator[_Object]:
    for path in paths:
        with open_binary(path) as file:
            for line in iter(partial(file.readline, MAX_IMAGE_BYTES), b""):
                with suppress(ValueError):  # its image is rejected when it is read
                    yield from _decode(line)[1].objects or ()


@lru_cache(maxsize=4)
def _index(path: Path, _version: tuple[int, Stamp]) -> tuple[IO[bytes], dict[str, int]]:
    """A file to seek in, and where each id's line begins."""
    file: IO[bytes] = tempfile.TemporaryFile() if is_packed(path) else local(path).open("rb")  # noqa: SIM115
    if is_packed(path):
        with open_binary(path) as packed:
            shutil.copyfileobj(packed, file)
        file.seek(0)
    starts: dict[str, int] = {}
    start = 0
    for line in iter(partial(file.readline, MAX_IMAGE_BYTES), b""):
        starts.setdefault(line.partition(b"\t")[0].decode("utf-8-sig", "replace").strip(), start)
        start += len(line)
    return file, starts


def _parse(files: _Set, line: bytes, start: int) -> Regions | Reject:
    key, reason = line[:80].partition(b"\t")[0].decode(errors="replace"), "a malformed line"
    try:
        key, row = _decode(line)
        rows = [row]
        for path in files.others:
            reason = f"no sound line in {path.name}"
            file, starts = _index(path, (os.getpid(), stamp_from(container(path).stat())))
            file.seek(starts[key])
            rows.append(_decode(file.readline(MAX_IMAGE_BYTES))[1])
        reason = MISMATCH
        found = _joined(key, rows, files)
    except (ValueError, KeyError):
        return Reject(files.features.name, key, reason, f"the line at byte {start}")
    if isinstance(found, str):
        return Reject(files.features.name, key, found)
    return checked(files.features, found)


def _joined(key: str, rows: list[_Row], files: _Set) -> Regions | str:
    """The image, or why it cannot be had. Raises ValueError if the rows disagree in length."""
    objects = next((row.objects for row in rows if row.objects is not None), None)
    sizes = ((row.width or row.image_w, row.height or row.image_h) for row in rows)
    if not (size := next(filter(all, sizes), None)):
        return "no image size, which hw.tsv gives"
    texts = [rows[0].features] if rows[0].features else [each.feature for each in objects or ()]
    count = len(objects or ()) if rows[0].num_boxes is None else rows[0].num_boxes
    data = b"".join(pybase64.b64decode(text, validate=True) for text in texts)
    features = np.frombuffer(data, "<f4").reshape(count, -1 if count else 0)
    place, sides = features[:, -_PLACE:], np.array(size * 2, np.float32)
    is_placed = features.shape[1] > _PLACE and _near(place[:, 2:4] - place[:, :2], place[:, 4:])
    if objects is None and count and not is_placed:
        return "no boxes, in its features or in a file of labels"
    boxes = place[:, :4] * sides if is_placed else np.empty((0, 4), np.float32)
    if objects is not None:
        boxes = np.array([each.rect for each in objects], np.float32).reshape(count, 4)
        if is_placed and not _near(boxes / sides, place[:, :4]):
            return "labels of other boxes than those of its features"
    arrays = {BOXES: boxes, FEATURES: features[:, :-_PLACE] if is_placed else features}
    return Regions(key, *size, arrays | _detections(objects, files))


def _detections(objects: list[_Object] | None, files: _Set) -> dict[str, np.ndarray]:
    if objects is None or len(files.classes) == 1:
        return {}
    attributes = [tidy(each.attributes[0]) if each.attributes else "" for each in objects]
    columns = (
        np.array([files.classes[tidy(each.name)] for each in objects], np.int64),
        np.array([each.conf * bool(each.name) for each in objects], np.float32),
        np.array([files.attributes[name] for name in attributes], np.int64),
        np.array([(e.attr_scores or [1])[0] * bool(e.attributes) for e in objects], np.float32),
    )
    return dict(zip(DETECTIONS, columns, strict=True))


def _near(one: np.ndarray, other: np.ndarray) -> bool:
    return bool((np.abs(one - other) <= _ROUNDING).all())
