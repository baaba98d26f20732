"""`scenemill import`: a feature file becomes a store that can give it back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from scenemill.featurize.vocabulary import read_vocabulary
from scenemill.io.files import write_json
from scenemill.io.paths import as_path
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import ShardedJob, Written
from scenemill.pipelines.features.conversion import Conversion
from scenemill.pipelines.features.shards import FeatureShards, first_image
from scenemill.schema.counts import check_rejects, reason_key, reasons
from scenemill.schema.scene import SceneKind
from scenemill.sources.archives import container
from scenemill.sources.checksums import digest
from scenemill.sources.features.layouts import open_features
from scenemill.sources.features.source import FeatureSource
from scenemill.store.dataset import Figures
from scenemill.store.ownership import Origin
from scenemill.store.scenes import store_figures

SOURCE = "origin.json"
_CLAIM = ".import.json"  # the dot keeps it, and so the source's time of change, out of the manifest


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
    conversion = Conversion.plan(
        path, example, options.kind, vocabulary, options.top_k, keep_source=not options.top_k
    )
    shards = FeatureShards(source, conversion, vocabulary, out, execution)

    def finish(written: Written) -> Figures:
        written = shards.drop_repeats(written)
        check_rejects(path, out, written.counts, options.max_reject_share, "--max-reject-share")
        write_json(out / SOURCE, SourceFormat(source.layout, source.newline))
        return store_figures(out, written.rows, written.counts)

    claim = digest([_stamps(source), conversion, vocabulary and vocabulary.digest])
    origin = Origin(_CLAIM, Annotated[str, Meta(pattern="^[0-9a-f]{64}$")], claim)
    manifest = ShardedJob(shards.split, finish, origin, [path]).run(out, execution).manifest
    rejected = reasons(manifest.counts, "rejected")
    figures: Figures = {"layout": source.layout, "kind": conversion.kind, **manifest.figures}
    figures["rejected"] = sum(rejected.values())
    return figures | {reason_key("rejected", why): count for why, count in rejected.items()}


def _stamps(source: FeatureSource) -> list[tuple[str, int, float]]:
    """Stands for the source's content, which would take as long to hash as to import."""
    statuses = {path.name: container(path).stat() for path in source.files}
    return [(name, status.st_size, status.st_mtime) for name, status in statuses.items()]
