"""Joins all that the raw files say of one partition's images, and writes its shards."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, cast

from msgspec import Struct, msgpack

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.io.paths import as_path
from scenemill.pipelines.stages.ingest.buckets import read_bucket, read_buckets
from scenemill.pipelines.stages.ingest.scatter import (
    COCO_ROLES,
    GRAPH_ROLES,
    Buckets,
    Scattered,
    unit_of,
)
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.graph import GraphSource, SceneGraph
from scenemill.schema.image import ImageFile
from scenemill.schema.question import SPLITS, Question, Split
from scenemill.sources import gqa, visual_genome
from scenemill.sources.images import Header, UnreadableImageError, read_header
from scenemill.sources.ledger import Ledger
from scenemill.store import tables
from scenemill.store.keys import UniqueKeys
from scenemill.store.records import to_table
from scenemill.store.shards import ShardWriter


class Assignment(Struct):
    """A partition's image files with their hashes, and which of its images are held out."""

    images: list[tuple[ImageFile, str]] = []
    held_out: set[str] = set()
    tested: set[str] = set()  # those of testdev and test, which val may not use either
    counts: dict[str, int] = {}  # the driver's own, which one partition's receipt carries


class Plan(Struct):
    """Bucket 0 of the driver's file. An `Assignment` for each partition follows it."""

    layout: Buckets
    spans: list[Scattered]
    verbatim: bool = False  # labels stay as they were written


def gather(plan_file: Path, folder: Path, partitions: dict[str, int]) -> None:
    """Writes the shards of some partitions, whose buckets take one read of each span's file."""
    plan = read_bucket(plan_file, 0, Plan)
    for _, run in groupby(enumerate(partitions.items()), lambda pair: pair[1][1] - pair[0]):
        names, numbers = zip(*(item for _, item in run), strict=True)
        wanted = slice(plan.layout.records(numbers[0]), plan.layout.question_ids(numbers[-1]) + 2)
        read = [read_buckets(as_path(span.path), span.offsets[wanted]) for span in plan.spans]
        for place, (name, number) in enumerate(zip(names, numbers, strict=True)):
            assignment = read_bucket(plan_file, 1 + number, Assignment)
            with ShardWriter(folder, name) as writer:
                own = [buckets[2 * place : 2 * place + 2] for buckets in read]
                _Partition(plan, assignment, number, own, writer).write()


class _Partition:
    def __init__(
        self,
        plan: Plan,
        assignment: Assignment,
        partition: int,
        buckets: list[list[memoryview]],  # of each span: its records, and its question ids
        writer: ShardWriter,
    ) -> None:
        self.plan, self.assignment, self.buckets = plan, assignment, buckets
        self.partition, self.writer = partition, writer
        self.ledger = Ledger(Counter(assignment.counts))
        self.headers: dict[str, Header] = {}

    def write(self) -> None:
        self.write_images()
        self.write_graphs("gqa", list(self.whole_graphs("gqa", GRAPH_ROLES)))
        self.write_graphs("coco", list(self.whole_graphs("coco", COCO_ROLES)))
        self.write_graphs("visual-genome", list(self.visual_genome_graphs()))
        for split in SPLITS:
            self.write_questions(split)
        self.write_ledger()

    def write_images(self) -> None:
        records = []
        for file, checksum in self.assignment.images:
            try:
                header = self.headers[file.image_id] = read_header(file)
            except UnreadableImageError as error:
                self.ledger.reject("images", error.reject)
                continue
            held_out = file.image_id in self.assignment.held_out
            records.append(tables.ImageRecord(file.image_id, *header[:2], checksum, held_out))
        self.ledger.counts["images read"] += len(self.assignment.images)
        self.ledger.counts["images kept"] += len(records)
        if records:
            self.writer.write_records(tables.IMAGES, records, tables.ImageRecord, "image_id")

    def whole_graphs(self, source: GraphSource, roles: tuple[str, str]) -> Iterator[SceneGraph]:
        graphs = [self._by_image(role, gqa.RawGraph) for role in roles]
        if both := graphs[0].keys() & graphs[1].keys():
            raise InputError(f"image {min(both)} is in both {roles[0]} and {roles[1]}")
        for image_id, raw in sorted((graphs[0] | graphs[1]).items()):
            yield gqa.build_graph(
                raw, self.headers.get(image_id), self.ledger, source, self.plan.verbatim
            )

    def visual_genome_graphs(self) -> Iterator[SceneGraph]:
        images: dict[str, dict[visual_genome.Role, visual_genome.Entry]] = defaultdict(dict)
        for role in visual_genome.FORMATS:
            for image_id, entry in self._by_image(role, visual_genome.Entry).items():
                images[image_id][role] = entry
        differ = [
            size != self.headers[image_id][:2]
            for image_id, entries in images.items()
            if image_id in self.headers and (size := visual_genome.declared_size(entries))
        ]
        copies = 2 * sum(differ) > len(differ)
        for key, entries in sorted(images.items()):
            header = self.headers.get(key)
            yield visual_genome.build_graph(
                key, entries, header, self.ledger, name_lemma, copies, self.plan.verbatim
            )

    def write_graphs(self, source: GraphSource, graphs: list[SceneGraph]) -> None:
        by_table = defaultdict(list)
        for graph in graphs:
            by_table[tables.graphs(source, graph.image_id in self.assignment.held_out)].append(
                graph
            )
            if graph.image_id not in self.headers:
                self.ledger.mended(source, graph.image_id, "graph without a readable image")
        for table, rows in by_table.items():
            self.writer.write_records(table, rows, SceneGraph, "image_id")

    def write_questions(self, split: Split) -> None:
        self._refuse_repeated_ids(split)
        barred = {"train": self.assignment.held_out, "val": self.assignment.tested}.get(split, ())
        kept = []
        for source, questions in self._records(split, Question):
            kept += [question for question in questions if question.image_id not in barred]
            for question in questions:
                if question.image_id in barred:
                    # Not a fault of the file, so not counted against the share of rejects.
                    reason = f"{split} question on a held-out image"
                    reject = Reject(
                        Path(source).name, question.question_id, reason, question.image_id
                    )
                    self.ledger.rejects.append(reject)
                    self.ledger.counts["questions withheld"] += 1
        self.ledger.counts["questions kept"] += len(kept)
        if kept:
            self.writer.write_records(tables.questions(split), kept, Question, "question_id")

    def write_ledger(self) -> None:
        layout = self.plan.layout
        for span in self.plan.spans[self.partition :: layout.partitions]:
            for reject in read_bucket(as_path(span.path), layout.rejects, list[Reject]):
                self.ledger.counts[f"{unit_of(span.role)} read"] += 1
                self.ledger.reject(unit_of(span.role), reject)
        self.writer.counts.update(+self.ledger.counts)
        self.writer.rejects += self.ledger.rejects
        if self.ledger.examples:
            self.writer.write_table(tables.MENDED, to_table(sorted(self.ledger.examples), Reject))

    def _buckets[T](self, role: str, index: int, kind: type[T]) -> Iterator[tuple[str, list[T]]]:
        for span, buckets in zip(self.plan.spans, self.buckets, strict=True):
            if span.role == role:
                yield span.source, msgpack.decode(buckets[index], type=cast(Any, list)[kind])

    def _records[T](self, role: str, kind: type[T]) -> Iterator[tuple[str, list[T]]]:
        for source, records in self._buckets(role, 0, kind):
            self.ledger.counts[f"{unit_of(role)} read"] += len(records)
            yield source, records

    def _by_image[T: (gqa.RawGraph, visual_genome.Entry)](
        self, role: str, kind: type[T]
    ) -> dict[str, T]:
        found: dict[str, T] = {}
        for source, records in self._records(role, kind):
            for record in records:
                if found.setdefault(str(record.image_id), record) is not record:
                    raise InputError(f"{source}: image {record.image_id} occurs twice")
        self.ledger.counts[f"{unit_of(role)} kept"] += len(found)
        return found

    def _refuse_repeated_ids(self, split: Split) -> None:
        keys = UniqueKeys(f"data.gqa.{split}")
        keys.admit([key for _, ids in self._buckets(split, 1, str) for key in ids])
