"""Visual Genome's annotation files, in versions 1.0, 1.2 and 1.4."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Literal

import msgspec
from msgspec import Raw, Struct

from scenemill.schema.graph import SceneGraph
from scenemill.sources.box_frames import fit_within
from scenemill.sources.graph_builder import BOUNDED, WRONG_SIZE, GraphBuilder, Side
from scenemill.sources.images import Header
from scenemill.sources.json_records import Id, JsonFormat
from scenemill.sources.ledger import Ledger

Role = Literal["image_data", "objects", "scene_graphs", "attributes", "relationships"]
"""The files, by their names."""


class _Object(Struct, omit_defaults=True, gc=False):
    x: float = 0
    y: float = 0
    w: float | None = None
    h: float | None = None
    width: float = 0
    height: float = 0
    object_id: Id | None = None
    id: Id | None = None
    name: str | None = None
    names: tuple[str, ...] = ()
    object_names: tuple[str, ...] = ()
    attributes: list[str] | None = None
    merged_object_ids: tuple[Id, ...] = ()


class _Relationship(Struct, omit_defaults=True, gc=False):
    predicate: str = ""
    subject: _Object | None = None
    object: _Object | None = None
    subject_id: Id = ""  # scene_graphs.json gives ids in place of objects
    object_id: Id = ""


class Entry(Struct, omit_defaults=True, gc=False):
    """What one file says of one image."""

    image_id: Id = ""
    id: Id = ""
    width: Side | None = None
    height: Side | None = None
    objects: Annotated[list[_Object], BOUNDED] | None = None
    attributes: Annotated[list[_Object], BOUNDED] | None = None
    relationships: Annotated[list[_Relationship], BOUNDED] | None = None


_decode = msgspec.json.Decoder(Entry, strict=False).decode


def _parse(required: tuple[str, ...], _key: str, raw: Raw) -> Entry:
    entry = _decode(raw)
    entry.image_id = str(entry.id if entry.image_id == "" else entry.image_id)
    for key in required:
        if getattr(entry, key) is None:
            raise ValueError(f"Object missing required field `{key}`")
    if not entry.image_id:
        raise ValueError("Object missing required field `image_id`")
    return entry


_REQUIRED: dict[Role, tuple[str, ...]] = {
    "image_data": ("width", "height"),
    "objects": ("objects",),
    "scene_graphs": ("objects", "relationships"),
    "attributes": ("attributes",),
    "relationships": ("relationships",),
}
FORMATS = {
    role: JsonFormat(f"Visual Genome's {role}", "array", partial(_parse, required))
    for role, required in _REQUIRED.items()
}


def build_graph(
    image_id: str,
    entries: Mapping[Role, Entry],
    header: Header | None,
    ledger: Ledger,
    lemma: Callable[[str], str],
    copies: bool = False,
    verbatim: bool = False,
) -> SceneGraph:
    """Joins what the files say of one image. `copies` says that most images were resized."""
    parts = [entries[role] for role in FORMATS if role in entries]
    listed = [item for part in parts for item in part.objects or ()]
    declared = declared_size(entries)
    if declared and header and _is_wrong(declared, header, listed, copies):
        sizes = f"{declared[0]}x{declared[1]}, not {header.width}x{header.height}"
        ledger.mended("visual-genome", image_id, WRONG_SIZE, sizes)
        declared = None
    builder = GraphBuilder(
        "visual-genome", image_id, declared, header, ledger, str if verbatim else lemma, verbatim
    )
    for item in listed:
        object_id = _identify(item)
        _add(builder, object_id, item)
        if item.attributes:
            builder.add_attributes(object_id, item.attributes)
    for item in listed:
        for old_id in item.merged_object_ids:
            builder.positions.setdefault(str(old_id), builder.positions[_identify(item)])
    for part in parts:
        for item in part.attributes or ():
            object_id = _mention(builder, item)
            if item.attributes:
                builder.add_attributes(object_id, item.attributes)
        for edge in part.relationships or ():
            subject = _mention(builder, edge.subject) if edge.subject else str(edge.subject_id)
            target = _mention(builder, edge.object) if edge.object else str(edge.object_id)
            builder.add_relation(subject, edge.predicate, target)
    return builder.finish()


def declared_size(entries: Mapping[Role, Entry]) -> tuple[int, int] | None:
    """The image's width and height in image_data.json."""
    size = entries.get("image_data")
    return (size.width, size.height) if size and size.width and size.height else None


def _is_wrong(
    declared: tuple[int, int], header: Header, items: list[_Object], copies: bool
) -> bool:
    """Whether the boxes fit the file better than its size in image_data.json: a few are wrong."""
    if (size := header[:2]) == declared or header.orientation != 1:
        return False
    corners = [(item.x + _sides(item)[0], item.y + _sides(item)[1]) for item in items]
    smaller = size[0] <= declared[0] and size[1] <= declared[1] and not copies
    return fit_within(corners, size) and (smaller or not fit_within(corners, declared))


def _sides(item: _Object) -> tuple[float, float]:
    return item.width if item.w is None else item.w, item.height if item.h is None else item.h


def _identify(item: _Object) -> str:
    if item.object_id is not None:
        return str(item.object_id)
    if item.id is not None:
        return str(item.id)
    return f"{_name(item)} at {item.x:g},{item.y:g},{item.w},{item.h}"


def _name(item: _Object) -> str:
    return item.name or next(filter(str.strip, item.names or item.object_names), "")


def _add(builder: GraphBuilder, object_id: str, item: _Object) -> None:
    builder.add_object(object_id, _name(item), item.x, item.y, *_sides(item))


def _mention(builder: GraphBuilder, item: _Object) -> str:
    """The id of an object that another file names. It is added if the list of objects lacks it."""
    object_id = _identify(item)
    if object_id not in builder.positions:
        builder.note(object_id, "object absent from the list of objects", _name(item))
        _add(builder, object_id, item)
    return object_id
