"""GQA's question files and scene graphs."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from scenemill.schema.errors import Reject
from scenemill.schema.graph import SceneGraph
from scenemill.schema.question import Choices, GqaStep, Question
from scenemill.sources.graph_builder import GraphBuilder, Side
from scenemill.sources.images import Header
from scenemill.sources.json_records import Id, JsonFormat
from scenemill.sources.ledger import Ledger


class _Types(Struct, frozen=True, gc=False):
    structural: str = ""
    semantic: str = ""
    detailed: str = ""


class _Groups(Struct, frozen=True, gc=False):
    """A question's groups. To GQA's evaluator, null is no group but the empty string is one."""

    overall: str | None = field(name="global", default=None)

    @property
    def name(self) -> str:
        """Of the global group; empty if there is none."""
        return "" if self.overall is None else self.overall or "<unnamed>"


class _Question(Struct, rename="camel", gc=False):
    question: str
    image_id: Id
    answer: str | None = None
    semantic: tuple[GqaStep, ...] = ()
    is_balanced: bool = True
    types: _Types = _Types()
    groups: _Groups = _Groups()
    entailed: tuple[Id, ...] = ()


class _Edge(Struct, gc=False):
    name: str
    object: Id


class _Object(Struct, gc=False):
    name: str
    x: float
    y: float
    w: float
    h: float
    attributes: list[str] = []
    relations: list[_Edge] = []


class RawGraph(Struct, gc=False):
    """A scene graph as GQA writes it."""

    width: Side
    height: Side
    objects: dict[str, _Object]
    location: str | None = None
    weather: str | None = None
    image_id: str = ""


decode_question = msgspec.json.Decoder(_Question, strict=False).decode
_decode_choices = msgspec.json.Decoder(Choices).decode
_decode_graph = msgspec.json.Decoder(RawGraph, strict=False).decode


def _parse_question(key: str, raw: Raw) -> Question:
    record = decode_question(raw)
    return Question(
        key,
        str(record.image_id),
        record.question,
        record.answer or "",
        record.semantic,
        record.is_balanced,
        record.types.structural,
        record.types.semantic,
        record.groups.name,
        tuple(map(str, record.entailed)),
    )


def _parse_graph(key: str, raw: Raw) -> RawGraph:
    graph = _decode_graph(raw)
    graph.image_id = key
    return graph


def _parse_choices(key: str, raw: Raw) -> tuple[str, Choices]:
    return key, _decode_choices(raw)


CHOICES = JsonFormat("GQA choices", "object", _parse_choices)
QUESTIONS = JsonFormat("GQA questions", "object", _parse_question)
GRAPHS = JsonFormat("GQA scene graphs", "object", _parse_graph)


def build_graph(raw: RawGraph, header: Header | None, ledger: Ledger) -> SceneGraph:
    """Objects come in the order of their boxes: JSON's keys have none, and ids mean nothing."""
    builder = GraphBuilder("gqa", raw.image_id, (raw.width, raw.height), header, ledger)
    objects = sorted(raw.objects.items(), key=_by_place)
    for object_id, item in objects:
        builder.add_object(object_id, item.name, item.x, item.y, item.w, item.h)
        builder.add_attributes(object_id, item.attributes)
    for object_id, item in objects:
        for edge in item.relations:
            builder.add_relation(object_id, edge.name, str(edge.object))
    return builder.finish(raw.location or "", raw.weather or "")


def _by_place(entry: tuple[str, _Object]) -> tuple[float, float, float, float, str, str]:
    object_id, item = entry
    return item.x, item.y, item.w, item.h, item.name, object_id


def read_questions(path: Path) -> Iterator[Question | Reject]:
    """A question file, streamed."""
    return QUESTIONS.read(path)


def read_graphs(path: Path) -> Iterator[SceneGraph | Reject]:
    """A scene graph file, streamed. The rejects include single objects and relations."""
    for record in GRAPHS.read(path):
        ledger = Ledger()
        yield record if isinstance(record, Reject) else build_graph(record, None, ledger)
        yield from ledger.rejects
