"""Ingest's scene graphs as arrays of boxes and vocabulary columns, one graph for each image."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
from msgspec import Struct

from scenemill.featurize.vocabulary import attribute_column, class_column, relation_column
from scenemill.featurize.vocabulary.lemmas import name_colors
from scenemill.progress import progress_bar
from scenemill.schema.graph import GraphSource, SceneGraph, SceneObject
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store import tables
from scenemill.store.dataset import Dataset
from scenemill.store.records import read_records
from scenemill.store.tables import ImageRecord

PADDING = -1


@dataclass(frozen=True)
class Annotation:
    """An image's n objects. A label that has no column of its own has UNKNOWN's."""

    image: ImageRecord
    boxes: np.ndarray  # (n, 4) float32 corners, in the pixels of the upright image
    classes: np.ndarray  # (n,)
    attributes: np.ndarray  # (n, most on one object), each row filled up with PADDING
    # (m, 3) int32: the subject's row, the relation's column, the object's row
    relations: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int32))


class _Objects(Struct, gc=False):
    """A scene graph without its relations, which take as long again to read."""

    image_id: str
    objects: list[SceneObject]


_Graph = SceneGraph | _Objects


@dataclass(frozen=True)
class Annotations:
    """Where both sources have a graph of an image, that of `preferred` is taken, or else GQA's."""

    ingest: Dataset
    vocabulary: Vocabulary
    preferred: GraphSource | None

    @property
    def shards(self) -> list[str]:
        """The names of ingest's shards of images or graphs."""
        return sorted({p.stem for table in tables.OF_IMAGES for p in self.ingest.paths(table)})

    def annotated(self, held_out: bool) -> Iterator[Annotation]:
        """The training or held-out images that have objects, without their relations."""
        shards = self.shards
        with progress_bar("reading graphs", len(shards)) as show:
            for done, shard in enumerate(shards, 1):
                yield from (a for a in self._read(shard, held_out, _Objects) if len(a.boxes))
                show(done)

    def read(self, shard: str, held_out: bool) -> list[Annotation]:
        """One shard's training or held-out images and graphs. Either may lack the other."""
        return self._read(shard, held_out, SceneGraph)

    def _read(self, shard: str, held_out: bool, kind: type[_Graph]) -> list[Annotation]:
        graphs: dict[str, _Graph] = {}
        last = self.preferred or "gqa"
        for source in sorted(get_args(GraphSource), key=lambda source: source == last):
            found = self._records(tables.graphs(source, held_out), shard, kind)
            graphs |= {graph.image_id: graph for graph in found}
        images = {
            key: ImageRecord(key, graph.width, graph.height, "", held_out)
            for key, graph in graphs.items()
            if isinstance(graph, SceneGraph)  # a training needs the image's file too
        }
        images |= {each.image_id: each for each in self._records(tables.IMAGES, shard, ImageRecord)}
        own = (image for _, image in sorted(images.items()) if image.held_out == held_out)
        return [self._annotate(image, graphs.get(image.image_id)) for image in own]

    def _records[T: Struct](self, table: str, shard: str, kind: type[T]) -> list[T]:
        name = f"{table}/{shard}.parquet"
        if name not in self.ingest.manifest.files:
            return []
        return read_records(self.ingest.folder / name, kind)

    def _annotate(self, image: ImageRecord, graph: _Graph | None) -> Annotation:
        objects = graph.objects if graph else []
        boxes = np.array([found.box for found in objects], np.float32).reshape(-1, 4)
        classes = np.array([class_column(self.vocabulary, o.name) for o in objects], np.int32)
        columns = [self._attribute_columns(found) for found in objects]
        attributes = np.full((len(objects), max(map(len, columns), default=0)), PADDING, np.int32)
        for row, own in zip(attributes, columns, strict=True):
            row[: len(own)] = own
        edges = graph.relations if isinstance(graph, SceneGraph) else []
        triples = [(e.subject, relation_column(self.vocabulary, e.name), e.object) for e in edges]
        relations = np.array(triples, np.int32).reshape(-1, 3)
        return Annotation(image, boxes, classes, attributes, relations)

    def _attribute_columns(self, found: SceneObject) -> list[int]:
        labels = (*found.attributes, *(() if self.vocabulary.verbatim else name_colors(found.name)))
        return list(dict.fromkeys(attribute_column(self.vocabulary, label) for label in labels))
