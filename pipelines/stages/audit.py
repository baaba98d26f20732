"""What is in the raw files and what is wrong with them: counts, label tails and defects."""

from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import get_args

import pyarrow.compute as pc
from msgspec import Struct

from scenemill.pipelines.job import Job
from scenemill.pipelines.sharding import write_shards
from scenemill.schema.errors import Reject
from scenemill.schema.graph import GraphSource
from scenemill.schema.question import SPLITS
from scenemill.sources.ledger import EXAMPLES
from scenemill.store import tables
from scenemill.store.dataset import Dataset, Figures
from scenemill.store.files import read_json, write_json
from scenemill.store.records import read_table
from scenemill.store.shards import REJECTS, ShardWriter

REPORT = "audit.json"
_UNITS = ("images", "image records", "objects", "attributes", "relations", "questions")
_FATES = ("read", "kept", "merged", "withheld", "rejected")
_COMMONEST = 10


class Tail(Struct):
    """How the uses of one kind of label spread over its spellings."""

    distinct: int
    used_once: int
    covering: dict[str, int]  # how many of the commonest make 50%, 90% and 99% of the uses
    commonest: dict[str, int]


class Defect(Struct):
    """One kind of defect. Its records were mended and kept, or rejected."""

    count: int
    outcome: str
    examples: list[Reject]


class Audit(Struct):
    """In `counts`, what was read of each unit is the sum of its other fates."""

    counts: dict[str, dict[str, int]]
    tables: dict[str, int]
    labels: dict[str, Tail]
    defects: dict[str, Defect]


def run(job: Job) -> Figures:
    """Writes the report. Nothing is trained from it, so it covers the held-out images too."""
    ingest = job.inputs["ingest"]
    graph_tables = {
        tables.graphs(source, held_out): source
        for source in get_args(GraphSource)
        for held_out in (False, True)
    }
    shards = [
        (source, path) for table, source in graph_tables.items() for path in ingest.paths(table)
    ]
    tasks = {str(index): partial(_count_labels, *shard) for index, shard in enumerate(shards)}
    write_shards("audit", job.scratch, tasks, job.execution, parallel=len(tasks) > 400)
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for name in tasks:
        counted = read_json(job.scratch / "labels" / f"{name}.json", dict[str, dict[str, int]])
        for kind, uses in counted.items():
            labels[kind].update(uses)
    counts = ingest.manifest.counts
    listed = [tables.IMAGES, *graph_tables, *map(tables.questions, SPLITS)]
    audit = Audit(
        counts={
            unit: {fate: counts.get(f"{unit} {fate}", 0) for fate in _FATES}
            for unit in _UNITS
            if f"{unit} read" in counts
        },
        tables={table: ingest.rows(table) for table in listed if ingest.rows(table)},
        labels={kind: _tail(uses) for kind, uses in labels.items() if uses},
        defects=_defects(ingest),
    )
    write_json(job.folder / REPORT, audit)
    outcomes: Counter[str] = Counter(mended=0, rejected=0)
    for defect in audit.defects.values():
        outcomes[defect.outcome] += defect.count
    return {"kinds_of_defect": len(audit.defects), **outcomes}


def _count_labels(source: str, path: Path, writer: ShardWriter) -> None:
    graphs = read_table(path, ["objects", "relations"])
    objects, relations = (pc.list_flatten(column) for column in graphs.columns)
    labels = {
        "names": pc.struct_field(objects, "name"),
        "attributes": pc.list_flatten(pc.struct_field(objects, "attributes")),
        "relations": pc.struct_field(relations, "name"),
    }
    counted = {}
    for kind, column in labels.items():
        values, uses = (part.to_pylist() for part in pc.value_counts(column).flatten())
        counted[f"{source} {kind}"] = dict(zip(values, uses, strict=True))
    write_json(writer.file("labels", ".json", len(graphs)), counted, indent=-1)


def _tail(uses: Counter[str]) -> Tail:
    ranked = sorted(uses.items(), key=lambda item: (-item[1], item[0]))
    total, covered = uses.total(), 0
    covering: dict[str, int] = {}
    for rank, (_, count) in enumerate(ranked, 1):
        covered += count
        for percent in (50, 90, 99):
            if 100 * covered >= percent * total:
                covering.setdefault(f"{percent}%", rank)
    used_once = sum(count == 1 for count in uses.values())
    return Tail(len(uses), used_once, covering, dict(ranked[:_COMMONEST]))


def _defects(ingest: Dataset) -> dict[str, Defect]:
    defects = {}
    for key, count in sorted(ingest.manifest.counts.items(), key=lambda item: (-item[1], item[0])):
        outcome, _, reason = key.partition(": ")
        if reason:
            defects[reason] = Defect(count, outcome, [])
    for table in (tables.MENDED, REJECTS):
        for record in ingest.records(table, Reject):
            if len(examples := defects[record.reason].examples) < EXAMPLES:
                examples.append(record)
    return defects
