"""Raw Visual Genome and GQA to clean graphs, questions and image records, split without leaks."""

import math
import re
from collections import Counter
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from scenemill.io.files import replacing
from scenemill.io.paths import as_path, is_remote
from scenemill.pipelines.engine.jobs import Shards, Written, write_shards
from scenemill.pipelines.stages.context import StageContext
from scenemill.pipelines.stages.ingest.buckets import (
    partition_of,
    read_bucket,
    read_offsets,
    write_buckets,
)
from scenemill.pipelines.stages.ingest.gather import Assignment, Plan, gather
from scenemill.pipelines.stages.ingest.scatter import (
    BUCKETS,
    COCO_ROLES,
    FORMATS,
    HELD_OUT_ROLES,
    Buckets,
    Scattered,
    raw_files,
    scatter,
)
from scenemill.schema.counts import REJECTS, fate_key, reasons, skip_counts
from scenemill.schema.errors import InputError
from scenemill.schema.question import SPLITS
from scenemill.sources.coco_files import coco_graphs
from scenemill.sources.gqa import write_graphs
from scenemill.sources.graph_builder import RESIZED
from scenemill.sources.image_files import read_image_ids
from scenemill.sources.json_spans import Span, plan_spans
from scenemill.sources.walking import Skipped
from scenemill.store.dataset import Figures
from scenemill.store.shards import shard_name

QUESTIONS_PER_SHARD = 50_000
BYTES_A_SECOND = 16 << 20  # of JSON, on one core, in each of the two steps
_IMAGES_A_SECOND = 4000
_LISTED, _FOUND = "listed as held out", "of those found"
_REMOTE_PARTITIONS = 4  # that are read together, as each read is a request


def split(context: StageContext) -> Shards:
    """Scatters spans of the files into partitions by image. Each partition is then one shard."""
    skipped = Skipped(context.skipped_files)
    spans = _plan_spans(context, skipped)
    layout = Buckets(_count_partitions(spans, context))
    seconds = sum(span.end - span.start for _, span in spans) / BYTES_A_SECOND
    scatters = {shard_name(n): partial(scatter, *span, layout) for n, span in enumerate(spans)}
    reading = Shards("ingest: read", context.scratch / "spans", scatters, seconds)
    files = write_shards(reading, context.execution).files.get(BUCKETS, ())
    scattered = [
        Scattered(role, span.source, str(path), read_offsets(path, 0, layout.image_ids))
        for (role, span), path in zip(spans, files, strict=True)
    ]
    plan = Plan(layout, scattered, context.recipe.vocabulary.lemmatize is False)
    with replacing(plan_file := context.scratch / "plan.msgpack") as temporary:
        write_buckets(temporary, [plan, *_assign(context, plan, skipped)])
    return Shards(
        "ingest: join",
        context.folder,
        {shard_name(n): n for n in range(layout.partitions)},
        seconds + len(context.image_files) / _IMAGES_A_SECOND,
        partial(gather, plan_file),
        together=_REMOTE_PARTITIONS if is_remote(context.folder) else 1,
    )


def finish(context: StageContext, written: Written) -> Figures:
    """Counts what was kept."""
    units = ("images", "objects", "questions")
    figures: Figures = {unit: written.counts[fate_key(unit, "kept")] for unit in units}
    figures["rejects"] = written.rows[REJECTS]
    if context.recipe.data.held_out:
        figures |= {name: written.counts[name] for name in (_LISTED, _FOUND)}
    noticed = {"resized images": reasons(written.counts, "mended").get(RESIZED, 0)}
    noticed |= skip_counts(reasons(written.counts, "skipped"))
    return figures | {name: count for name, count in noticed.items() if count}


def _plan_spans(context: StageContext, skipped: Skipped) -> list[tuple[str, Span]]:
    files = list(raw_files(context.recipe.data))
    for index, (role, path) in enumerate(files):
        if role in COCO_ROLES:
            graphs = coco_graphs(path, context.image_files, context.recipe.data.id_scheme, skipped)
            files[index] = role, context.scratch / f"coco-{index}" / f"{path.stem}.json"
            write_graphs(files[index][1], graphs)

    def plan(index: int) -> list[tuple[str, Span]]:
        role, path = files[index]
        spans = plan_spans(path, FORMATS[role].shape, context.scratch / f"unpacked-{index}.json")
        return [(role, span) for span in spans]

    with ThreadPoolExecutor(context.execution.workers) as pool:
        return [span for spans in pool.map(plan, range(len(files))) for span in spans]


def _count_partitions(spans: list[tuple[str, Span]], context: StageContext) -> int:
    """Goes by records and not bytes, so that a file's indentation changes no shard."""
    records: Counter[str] = Counter()
    for role, span in spans:
        records[role] += span.count
    questions = sum(records.pop(split, 0) for split in SPLITS)
    by_images = (
        max([len(context.image_files), *records.values()]) / context.recipe.data.images_per_shard
    )
    return max(1, math.ceil(by_images), math.ceil(questions / QUESTIONS_PER_SHARD))


def _assign(context: StageContext, plan: Plan, skipped: Skipped) -> list[Assignment]:
    partitions = plan.layout.partitions
    assignments = [Assignment() for _ in range(partitions)]
    for image_id, file in context.image_files.items():
        images = assignments[partition_of(image_id, partitions)].images
        images.append((file, context.image_checksums[image_id]))
    listed, counts = _listed(context, plan)
    assignments[0].counts = counts | skip_counts(skipped)
    for image_id in _with_copies(listed | _images_of(plan, HELD_OUT_ROLES), context):
        assignments[partition_of(image_id, partitions)].held_out.add(image_id)
    for image_id in _with_copies(_images_of(plan, ("testdev", "test")), context):
        assignments[partition_of(image_id, partitions)].tested.add(image_id)
    return assignments


def _listed(context: StageContext, plan: Plan) -> tuple[set[str], dict[str, int]]:
    """The ids of `data.held_out`, and their counts. A list in another form would leak images."""
    if (path := context.recipe.data.held_out) is None:
        return set(), {}
    listed, known = read_image_ids(path), context.image_files.keys() | _images_of(plan, FORMATS)
    for line in sorted(listed - known):
        if named := known.intersection(re.findall(r"\w+", line)):
            cause = f"the line {line[:40]!r} would not hold out image {min(named)}"
            raise InputError(f"{path}: {cause}; write one id a line, and nothing else")
    if listed.isdisjoint(known):
        raise InputError(f"{path}: lists no image of this data; write one id a line")
    return listed, {_LISTED: len(listed), _FOUND: len(listed & known)}


def _images_of(plan: Plan, roles: Container[str]) -> set[str]:
    return {
        image_id
        for span in plan.spans
        if span.role in roles
        for image_id in read_bucket(as_path(span.path), plan.layout.image_ids, list[str])
    }


def _with_copies(image_ids: set[str], context: StageContext) -> set[str]:
    """The same file under another id is the same image."""
    checksums = context.image_checksums
    contents = {checksums[image_id] for image_id in image_ids if image_id in checksums}
    return image_ids | {image_id for image_id, content in checksums.items() if content in contents}
