"""Annotations in COCO's format: boxes, categories, crowds, and attributes where there are any."""

import codecs
import mmap
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from scenemill.io.paths import local
from scenemill.schema.errors import InputError
from scenemill.sources.archives import is_packed, open_binary
from scenemill.sources.json_records import Id
from scenemill.sources.walking import Skipped

_SNIFFED_BYTES = 1 << 20
# No other file that scenemill reads has such a list of objects.
_OF_COCO = re.compile(rb'"(?:images|annotations|categories)"\s*:\s*\[\s*\{')
_NOT_ATTRIBUTES = ("rotation", "track_id", "keyframe")  # CVAT's own


class CocoObject(NamedTuple):
    """An annotation, with its box as left, top, width and height."""

    object_id: str
    name: str
    x: float
    y: float
    w: float
    h: float
    attributes: list[str]
    crowd: bool


class CocoImage(NamedTuple):
    """An image with its annotations. `size` is the width and height that they were drawn at."""

    file_name: str
    size: tuple[int, int] | None
    objects: list[CocoObject]


class _Image(Struct, gc=False):
    id: Id
    file_name: str = ""
    coco_url: str = ""  # LVIS has no file names
    width: float | None = None
    height: float | None = None


class _Named(Struct, gc=False):
    id: Id
    name: str


class _Annotation(Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, ...] | None = None
    iscrowd: bool | float | None = None
    attributes: list[Id] | dict[str, Any] | None = None
    attribute_ids: tuple[Id, ...] = ()


class _File(Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Named]
    attributes: list[_Named] = []


def is_coco(path: Path) -> bool:
    """Whether a JSON file begins as COCO's annotations do."""
    with open_binary(path) as file:
        head = file.read(_SNIFFED_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    return head.startswith(b"{") and _OF_COCO.search(head) is not None


def read_coco(path: Path, skipped: Skipped) -> list[CocoImage]:
    """The file's images, in its order. Raises InputError.

    Annotations of images that it does not list are `skipped`. An annotation without a box gets
    one with no area, and one of an unknown category gets no name.
    """
    with _content(path) as content:
        try:
            file = msgspec.json.decode(content, type=_File, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"{path}: not COCO's annotations of objects: {error}") from None
    categories = _by_id(path, "category", [(each.id, each.name) for each in file.categories])
    attributes = _by_id(path, "attribute", [(each.id, each.name) for each in file.attributes])
    images = _by_id(path, "image", [(each.id, _image(path, each)) for each in file.images])
    for number, each in enumerate(file.annotations):
        if (image := images.get(str(each.image_id))) is None:
            skipped["annotations of images that the file does not list"] += 1
            continue
        x, y, w, h = each.bbox if each.bbox and len(each.bbox) == 4 else (0, 0, 0, 0)
        name, described = categories.get(str(each.category_id), ""), _attributes(each, attributes)
        # Ids repeat in files that were joined, so the position stands for one.
        found = CocoObject(f"annotation {number}", name, x, y, w, h, described, bool(each.iscrowd))
        image.objects.append(found)
    return list(images.values())


def _image(path: Path, image: _Image) -> CocoImage:
    if not (name := image.file_name or image.coco_url.rpartition("/")[2]):
        raise InputError(f"{path}: the image {image.id} has no file_name")
    width, height = (side or 0 for side in (image.width, image.height))
    size = (round(width), round(height)) if 1 <= width < 1e9 and 1 <= height < 1e9 else None
    return CocoImage(name.replace("\\", "/").removeprefix("./"), size, [])


def _by_id[T](path: Path, kind: str, pairs: list[tuple[Id, T]]) -> dict[str, T]:
    found: dict[str, T] = {}
    for key, value in pairs:
        if found.setdefault(str(key), value) != value:
            raise InputError(f"{path}: the {kind} id {key} occurs twice")
    return found


def _attributes(annotation: _Annotation, names: dict[str, str]) -> list[str]:
    """From a list of words, from ids as in Fashionpedia, or from CVAT's values by name."""
    given = annotation.attributes or []
    if isinstance(given, dict):
        values = ((key, value) for key, value in given.items() if key not in _NOT_ATTRIBUTES)
        given = [k if v is True else v for k, v in values if v and isinstance(v, bool | str)]
    # An id that the file does not name becomes a blank attribute, which is rejected.
    listed = (*given, *annotation.attribute_ids)
    return [each if isinstance(each, str) else names.get(str(each), "") for each in listed]


@contextmanager
def _content(path: Path) -> Iterator[Any]:
    """Mapped, since most of the file is outlines that are never needed."""
    with ExitStack() as stack:
        if is_packed(path):
            file: Any = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stack.enter_context(open_binary(path)), file, 1 << 20)
            file.flush()
        else:
            file = stack.enter_context(local(path).open("rb"))
        if not file.seek(0, 2):
            raise InputError(f"{path}: the file is empty")
        mapped = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        start = len(codecs.BOM_UTF8) * (mapped[:3] == codecs.BOM_UTF8)
        yield stack.enter_context(stack.enter_context(memoryview(mapped))[start:])
