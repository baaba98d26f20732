"""`scenemill import`: a feature file becomes a store that can give it back."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from scenemill.featurize.vocabulary import build_vocabulary, read_vocabulary
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.io.files import write_json
from scenemill.io.paths import as_path
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import ShardedJob, Written
from scenemill.pipelines.features.conversion import Conversion
from scenemill.pipelines.features.shards import FeatureShards, first_image
from scenemill.schema.counts import account, check_rejects, skip_counts
from scenemill.schema.regions import CLASS_DISTRIBUTIONS, CLASS_IDS
from scenemill.schema.scene import SceneKind
from scenemill.sources.checksums import digest, quick_digest
from scenemill.sources.features.layouts import open_features
from scenemill.store.dataset import Dataset, Figures
from scenemill.store.ownership import Origin
from scenemill.store.records import read_table
from scenemill.store.scenes import HDF5, PARQUET
from scenemill.store.scenes.writing import store_figures

SOURCE = "origin.json"
_CLAIM = ".import.json"  # the dot keeps it, and so how the source was packed, out of the manifest
UNNAMED_LABELS = "the file has label ids, which are not used; name their lists with --vocabulary"


class SourceFormat(Struct, frozen=True):
    """What an export needs, besides the arrays, to give the same file back."""

    layout: str
    newline: str


@dataclass(frozen=True)
class ImportOptions:
    """The options of `scenemill import`."""

    vocabulary: Path | None = None
    kind: SceneKind | None = None
    top_k: int | None = None
    max_reject_share: float = 0.1


def import_features(path: Path, out: Path, options: ImportOptions, execution: Execution) -> Figures:
    """Makes or finishes the store `out`. It must be new, or begun by the same import."""
    path, out = as_path(path), as_path(out)
    source = open_features(path)
    example = first_image(path, source)
    vocabulary = read_vocabulary(as_path(options.vocabulary)) if options.vocabulary else None
    kind = options.kind
    if source.labels and not vocabulary:
        vocabulary = build_vocabulary({}, {}, {}, VocabularySettings(), lists=source.labels)
        kind = kind or "visual"
    conversion = Conversion.plan(
        path, example, kind, vocabulary, options.top_k, not options.top_k, source.labels
    )
    shards = FeatureShards(source, conversion, vocabulary, out, execution)

    def finish(written: Written) -> Figures:
        written = shards.drop_repeats(written)
        check_rejects(path, out, written.counts, options.max_reject_share, "--max-reject-share")
        write_json(out / SOURCE, SourceFormat(source.layout, source.newline))
        return store_figures(out, written.rows, written.counts)

    content = quick_digest(source.stored_files)
    names = [each.name for each in source.files]  # they may be the images' ids
    claim = digest([content, names, conversion, vocabulary and vocabulary.digest])
    origin = Origin(_CLAIM, Annotated[str, Meta(pattern="^[0-9a-f]{64}$")], claim)
    store = ShardedJob(shards.split, finish, origin, [path]).run(out, execution)
    figures: Figures = {"layout": source.layout, "kind": conversion.kind, **store.manifest.figures}
    figures |= account(store.rows(HDF5), store.manifest.counts | skip_counts(source.skipped))
    return figures | _labels(store, conversion)


def _labels(store: Dataset, conversion: Conversion) -> Figures:
    """A file does not name its lists, so the commonest labels are how a wrong list shows."""
    if not conversion.shapes.keys() & {CLASS_IDS, CLASS_DISTRIBUTIONS}:
        return {}
    if not conversion.labelled:
        return {"labels": UNNAMED_LABELS}
    uses = Counter[str]()
    for path in store.paths(PARQUET):
        names = read_table(path, ["class_name"])
        for column in names.columns:
            counted = (part.to_pylist() for part in column.drop_null().value_counts().flatten())
            uses.update(dict(zip(*counted, strict=True)))
    figures: Figures = {"commonest labels": ", ".join(name for name, _ in uses.most_common(10))}
    if conversion.kind != "visual" and CLASS_IDS in conversion.shapes:
        figures["vectors"] = "one class and one attribute for each box, as the file has no more"
    return figures if uses else {}
