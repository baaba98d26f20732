"""Parses one span of a raw file, and sorts its records into partitions by image."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from scenemill.pipelines.stages.ingest.buckets import partition_of, write_buckets
from scenemill.schema.question import SPLITS
from scenemill.sources import gqa, visual_genome
from scenemill.sources.json_records import JsonFormat
from scenemill.sources.json_spans import Span
from scenemill.sources.settings import DataSettings
from scenemill.store.shards import ShardWriter

GRAPH_ROLES = ("train_graphs", "val_graphs")
COCO_ROLES = ("coco_train", "coco_val")  # they are written as GQA's graphs first
FORMATS: dict[str, JsonFormat[Any]] = {
    **dict.fromkeys(SPLITS, gqa.QUESTIONS),
    **dict.fromkeys(GRAPH_ROLES + COCO_ROLES, gqa.GRAPHS),
    **{str(role): json_format for role, json_format in visual_genome.FORMATS.items()},
}
"""By role: a file's key in the recipe."""
HELD_OUT_ROLES = ("val", "testdev", "test", "val_graphs", "coco_val")
BUCKETS = "buckets"


class Scattered(NamedTuple):
    """A span's file of buckets with their offsets, and the raw file that they came from."""

    role: str
    source: str
    path: str
    offsets: list[int]


class Buckets(NamedTuple):
    """The numbers of a file's buckets."""

    partitions: int

    def records(self, partition: int) -> int:
        """The records of the partition's images."""
        return 2 * partition

    def question_ids(self, partition: int) -> int:
        """Ids, partitioned by themselves, since a repeated one may be on another image."""
        return 2 * partition + 1

    @property
    def image_ids(self) -> int:
        """The ids of all the span's images."""
        return 2 * self.partitions

    @property
    def rejects(self) -> int:
        """The span's malformed records."""
        return 2 * self.partitions + 1


def raw_files(data: DataSettings) -> Iterator[tuple[str, Path]]:
    """Each annotation file of a recipe, with its role."""
    for role in FORMATS:
        named = getattr(data.gqa, role, None) or getattr(data.visual_genome, role, None)
        if role in COCO_ROLES:
            named = getattr(data.coco, role.removeprefix("coco_"), None)
        for path in [named] if not isinstance(named, tuple | None) else named or ():
            yield role, path


def unit_of(role: str) -> str:
    """What the counts call a file's records."""
    return "questions" if role in SPLITS else "image records"


def scatter(role: str, span: Span, layout: Buckets, writer: ShardWriter) -> None:
    """The task for one span."""
    records, rejects = FORMATS[role].parse_span(span, span.read())
    partitions = layout.partitions
    buckets: list[list[Any]] = [[] for _ in range(layout.rejects + 1)]
    for record in records:
        buckets[layout.records(partition_of(record.image_id, partitions))].append(record)
    if role in SPLITS:
        for record in records:
            key = record.question_id
            buckets[layout.question_ids(partition_of(key, partitions))].append(key)
    buckets[layout.image_ids] = sorted({record.image_id for record in records})
    buckets[layout.rejects] = rejects
    write_buckets(writer.file(BUCKETS, ".msgpack", len(records)), buckets)
