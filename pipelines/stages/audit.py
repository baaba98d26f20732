"""What is in the raw files and what is wrong with them: counts, label tails and defects."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import get_args

import pyarrow.compute as pc
from msgspec import Struct

from scenemill.featurize.vocabulary.joins import Joins, joins_of
from scenemill.featurize.vocabulary.lemmas import attribute_lemma, name_lemma
from scenemill.io.files import read_json, write_json
from scenemill.pipelines.engine.jobs import Shards, Written
from scenemill.pipelines.stages.context import StageContext
from scenemill.schema.counts import FATES, REJECTS, UNITS, Outcome, fate_key, reasons
from scenemill.schema.errors import Reject
from scenemill.schema.graph import GraphSource
from scenemill.schema.question import SPLITS
from scenemill.sources.ledger import EXAMPLES
from scenemill.store import tables
from scenemill.store.dataset import Dataset, Figures
from scenemill.store.records import read_table
from scenemill.store.shards import ShardWriter

REPORT = "audit.json"
_GRAPH_TABLES = {
    tables.graphs(source, held_out): source
    for source in get_args(GraphSource)
    for held_out in (False, True)
}
_SHARDS_A_SECOND = 100
_COMMONEST = 10
_LEMMAS: dict[str, Callable[[str], str]] = {"names": name_lemma, "attributes": attribute_lemma}
_DEFECTS: tuple[Outcome, ...] = ("mended", "rejected")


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
    joins: dict[str, Joins] = {}  # what lemmas will make one label of
    skipped: dict[str, int] = {}  # files beside the images, and stray annotations, by reason


def split(context: StageContext) -> Shards:
    """Counts the labels of each shard of graphs. Nothing trains on them, so held-out ones too."""
    ingest = context.inputs["ingest"]
    shards = [(source, p) for table, source in _GRAPH_TABLES.items() for p in ingest.paths(table)]
    tasks = {str(index): partial(_count_labels, *shard) for index, shard in enumerate(shards)}
    return Shards("audit", context.scratch, tasks, len(tasks) / _SHARDS_A_SECOND)


def finish(context: StageContext, written: Written) -> Figures:
    """Writes the report."""
    ingest = context.inputs["ingest"]
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for path in written.files.get("labels", ()):
        for kind, uses in read_json(path, dict[str, dict[str, int]]).items():
            labels[kind].update(uses)
    counts = ingest.manifest.counts
    listed = [tables.IMAGES, *_GRAPH_TABLES, *map(tables.questions, SPLITS)]
    audit = Audit(
        counts={
            unit: {fate: counts.get(fate_key(unit, fate), 0) for fate in FATES}
            for unit in UNITS
            if fate_key(unit, "read") in counts
        },
        tables={table: ingest.rows(table) for table in listed if ingest.rows(table)},
        labels={kind: _tail(uses) for kind, uses in labels.items() if uses},
        defects=_defects(ingest),
        joins={} if context.recipe.vocabulary.lemmatize is False else _joins(labels),
        skipped=reasons(counts, "skipped"),
    )
    write_json(context.folder / REPORT, audit)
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


def _joins(labels: Mapping[str, Counter[str]]) -> dict[str, Joins]:
    found = {}
    for kind, uses in labels.items():
        if lemma := _LEMMAS.get(kind.rpartition(" ")[2]):
            forms: dict[str, dict[str, int]] = defaultdict(dict)
            for label, count in uses.items():
                forms[lemma(label)][label] = count
            found[kind] = joins_of(forms)
    return {kind: joins for kind, joins in found.items() if joins}


def _defects(ingest: Dataset) -> dict[str, Defect]:
    found = [
        (reason, Defect(count, outcome, []))
        for outcome in _DEFECTS
        for reason, count in reasons(ingest.manifest.counts, outcome).items()
    ]
    defects = dict(sorted(found, key=lambda item: -item[1].count))
    for table in (tables.MENDED, REJECTS):
        for record in ingest.records(table, Reject):
            if len(examples := defects[record.reason].examples) < EXAMPLES:
                examples.append(record)
    return defects
