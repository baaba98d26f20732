"""GQA's question files and scene graphs."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from scenemill.io.files import replacing
from scenemill.schema.errors import Reject
from scenemill.schema.graph import GraphSource, SceneGraph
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


class _BareQuestion(Struct, rename="camel", gc=False):
    question: str
    image_id: Id


class _Question(_BareQuestion, rename="camel", gc=False):
    """A null stands for a field that is absent, as tables that are saved as JSON have it."""

    answer: Id | None = None
    semantic: tuple[GqaStep, ...] | None = None
    is_balanced: bool | None = None
    types: _Types | None = None
    groups: _Groups | None = None
    entailed: tuple[Id, ...] | None = None

    @property
    def answer_text(self) -> str:
        """Empty if there is none."""
        return "" if self.answer is None else str(self.answer)

    @property
    def kinds(self) -> _Types:
        """Its structural, semantic and detailed types."""
        return self.types or _NO_TYPES

    @property
    def group(self) -> str:
        """The name of its global group; empty if there is none."""
        return self.groups.name if self.groups else ""


_NO_TYPES = _Types()


class _Edge(Struct, gc=False):
    name: str
    object: Id


class RawObject(Struct, gc=False, omit_defaults=True):
    """An object as GQA writes it. COCO's are read into the same form."""

    name: str
    x: float
    y: float
    w: float
    h: float
    attributes: list[str] = []
    relations: list[_Edge] = []
    crowd: bool = False


class RawGraph(Struct, gc=False):
    """A scene graph as GQA writes it."""

    width: Side
    height: Side
    objects: dict[str, RawObject]
    location: str | None = None
    weather: str | None = None
    image_id: str = ""


decode_question = msgspec.json.Decoder(_Question, strict=False).decode
_decode_bare_question = msgspec.json.Decoder(_BareQuestion).decode
_decode_choices = msgspec.json.Decoder(Choices).decode
_decode_graph = msgspec.json.Decoder(RawGraph, strict=False).decode


def _parse_question(key: str, raw: Raw) -> Question:
    record = decode_question(raw)
    return Question(
        key,
        str(record.image_id),
        record.question,
        record.answer_text,
        record.semantic or (),
        record.is_balanced is not False,
        record.kinds.structural,
        record.kinds.semantic,
        record.group,
        tuple(map(str, record.entailed or ())),
    )


def _parse_bare_question(key: str, raw: Raw) -> Question:
    record = _decode_bare_question(raw)
    return Question(key, sys.intern(str(record.image_id)), record.question)


def _parse_graph(key: str, raw: Raw) -> RawGraph:
    graph = _decode_graph(raw)
    graph.image_id = key
    return graph


def _parse_choices(key: str, raw: Raw) -> tuple[str, Choices]:
    return key, _decode_choices(raw)


CHOICES = JsonFormat("GQA choices", "object", _parse_choices)
QUESTIONS = JsonFormat("GQA questions", "object", _parse_question)
BARE_QUESTIONS = JsonFormat("GQA questions", "object", _parse_bare_question)
"""Only the words and the image of each question. No other field can spoil a record."""
GRAPHS = JsonFormat("GQA scene graphs", "object", _parse_graph)


def build_graph(
    raw: RawGraph,
    header: Header | None,
    ledger: Ledger,
    source: GraphSource = "gqa",
    verbatim: bool = False,
) -> SceneGraph:
    """Objects come in the order of their boxes: JSON's keys have none, and ids mean nothing."""
    declared = (raw.width, raw.height) if raw.width and raw.height else None
    builder = GraphBuilder(source, raw.image_id, declared, header, ledger, verbatim=verbatim)
    objects = sorted(raw.objects.items(), key=_by_place)
    for object_id, item in objects:
        if item.crowd:
            builder.withhold_crowd(object_id, item.name)
            continue
        builder.add_object(object_id, item.name, item.x, item.y, item.w, item.h)
        builder.add_attributes(object_id, item.attributes)
    for object_id, item in objects:
        for edge in item.relations:
            builder.add_relation(object_id, edge.name, str(edge.object))
    return builder.finish(raw.location or "", raw.weather or "")


def _by_place(entry: tuple[str, RawObject]) -> tuple[float, float, float, float, str, str]:
    object_id, item = entry
    return item.x, item.y, item.w, item.h, item.name, object_id


def write_graphs(path: Path, graphs: Iterable[RawGraph]) -> None:
    """Writes a scene graph file, one graph at a time."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(b"{")
        for number, graph in enumerate(graphs):
            file.write(b"," * bool(number) + msgspec.json.encode({graph.image_id: graph})[1:-1])
        file.write(b"}")


def read_questions(path: Path) -> Iterator[Question | Reject]:
    """A question file, streamed."""
    return QUESTIONS.read(path)


def read_graphs(path: Path) -> Iterator[SceneGraph | Reject]:
    """A scene graph file, streamed. The rejects include single objects and relations."""
    for record in GRAPHS.read(path):
        ledger = Ledger()
        yield record if isinstance(record, Reject) else build_graph(record, None, ledger)
        yield from ledger.rejects
