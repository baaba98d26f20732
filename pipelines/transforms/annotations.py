"""Reads questions and scene graphs, and lemmatizes graphs, by the rules of the stages."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from scenemill.featurize.vocabulary.lemmas import (
    attribute_lemma,
    name_colors,
    name_lemma,
    relation_lemma,
)
from scenemill.io.paths import Location, as_path
from scenemill.pipelines.stages.ingest.scatter import COCO_ROLES, FORMATS, raw_files
from scenemill.pipelines.transforms.streams import beam, counted, or_reject
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.graph import GraphSource, SceneGraph, SceneObject
from scenemill.schema.question import SPLITS, Question
from scenemill.sources import gqa, visual_genome
from scenemill.sources.archives import is_packed
from scenemill.sources.coco_files import coco_graphs
from scenemill.sources.discovery import find_any
from scenemill.sources.json_spans import Span, stream_spans
from scenemill.sources.ledger import Ledger
from scenemill.sources.walking import Skipped

_Piece = tuple[str, Span | Path]  # a file's role, and a span of it or all of it


class ReadQuestions(beam.PTransform):
    """A `Question` or a `Reject` for each record of GQA question files.

    A plain file is shared among the workers. A packed one is read by one.
    """

    def __init__(self, *paths: Location) -> None:
        super().__init__()
        self._pieces = _pieces([(SPLITS[0], as_path(path).absolute()) for path in paths])

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        return counted(
            begin | beam.Create(self._pieces) | beam.FlatMap(_records), "questions", Question
        )


class ReadSceneGraphs(beam.PTransform):
    """A `SceneGraph` for each image, and a `Reject` for each record or part that is set aside.

    `paths` are files of GQA, Visual Genome or COCO, or folders of them. Visual Genome's are joined
    by image. No image is read, so boxes are at the size that the annotations declare.
    """

    def __init__(self, *paths: Location) -> None:
        super().__init__()
        files = [
            each for each in raw_files(find_any(list(map(as_path, paths)))) if each[0] not in SPLITS
        ]
        if not files:
            raise InputError(f"{paths[0]}: holds no scene graphs")
        self._joins = any(role in visual_genome.FORMATS for role, _ in files)
        self._pieces = _pieces(files)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        pieces = begin | beam.Create(self._pieces)
        if self._joins:
            groups = pieces | beam.FlatMap(_by_image) | beam.GroupByKey()
            return counted(groups | beam.FlatMapTuple(_joined_graph), "graphs", SceneGraph)
        return counted(pieces | beam.FlatMap(_whole_graphs), "graphs", SceneGraph)


@beam.typehints.with_input_types(or_reject(SceneGraph, str))
class Lemmatize(beam.PTransform):
    """Replaces the labels of `SceneGraph`s by their lemmas, and a string by its lemma as a name.

    As in the vocabulary stage, a colour in an object's name becomes one of its attributes.
    """

    def expand(self, stream: beam.PCollection) -> beam.PCollection:
        kind = stream.element_type or beam.typehints.Any
        return stream | beam.Map(_lemmatized).with_output_types(kind)


def _pieces(files: Sequence[tuple[str, Path]]) -> list[_Piece]:
    pieces: list[_Piece] = []
    for role, path in files:
        if role in COCO_ROLES or is_packed(path):
            pieces.append((role, path))
        else:
            pieces += [(role, span) for span, _ in stream_spans(path, FORMATS[role].shape)]
    return pieces


def _records(piece: Any) -> Iterator[Any]:
    role, part = piece
    if isinstance(part, Span):
        yield from chain(*FORMATS[role].parse_span(part, part.read()))
    elif role in COCO_ROLES:
        yield from coco_graphs(part, {}, "stem", Skipped())
    else:
        yield from FORMATS[role].read(part)


def _whole_graphs(piece: Any) -> Iterator[Any]:
    source: GraphSource = "coco" if piece[0] in COCO_ROLES else "gqa"
    for raw in _records(piece):
        ledger, verbatim = Ledger(), source == "coco"
        yield (
            raw if isinstance(raw, Reject) else gqa.build_graph(raw, None, ledger, source, verbatim)
        )
        yield from ledger.rejects


def _by_image(piece: Any) -> Iterator[tuple[str, Any]]:
    """Each of Visual Genome's entries under its image's id. What is whole goes through as it is."""
    role = piece[0]
    for each in _records(piece) if role in visual_genome.FORMATS else _whole_graphs(piece):
        yield each.record if isinstance(each, Reject) else str(each.image_id), (role, each)


def _joined_graph(image_id: str, records: Iterable[Any]) -> Iterator[Any]:
    entries: dict[visual_genome.Role, visual_genome.Entry] = {}
    ledger = Ledger()
    for role, record in records:
        if not isinstance(record, visual_genome.Entry):
            yield record
        elif entries.setdefault(role, record) is not record:
            raise InputError(f"{role}: image {image_id} occurs twice")
    if entries:
        yield visual_genome.build_graph(image_id, entries, None, ledger, name_lemma)
        yield from ledger.rejects


def _lemmatized(element: Any) -> Any:
    if not isinstance(element, SceneGraph):
        return element if isinstance(element, Reject) else name_lemma(element)
    relations = [replace(edge, name=relation_lemma(edge.name)) for edge in element.relations]
    return replace(element, objects=list(map(_object_lemmas, element.objects)), relations=relations)


def _object_lemmas(found: SceneObject) -> SceneObject:
    lemmas = dict.fromkeys(map(attribute_lemma, (*found.attributes, *name_colors(found.name))))
    return replace(found, name=name_lemma(found.name), attributes=list(filter(None, lemmas)))
