"""`scenemill import`: a feature file becomes a store that can give it back."""

import time
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from scenemill.locations import as_path
from scenemill.pipelines.checksums import digest
from scenemill.pipelines.execution import Execution
from scenemill.pipelines.feature_conversion import Conversion
from scenemill.pipelines.feature_shards import FeatureShards, first_image
from scenemill.pipelines.rejects import check_rejects
from scenemill.pipelines.verification import damaged_files
from scenemill.schema.scene import SceneKind
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.archives import container
from scenemill.sources.features.layouts import open_features
from scenemill.sources.features.source import FeatureSource
from scenemill.store.claims import keep_origin, own_folder
from scenemill.store.dataset import MANIFEST, Dataset, Figures, read_receipts, totals
from scenemill.store.files import write_json

ORIGIN = "origin.json"
_CLAIM = ".import.json"  # the dot keeps it, and so the source's time of change, out of the manifest


class Origin(Struct, frozen=True):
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
    started = time.perf_counter()
    path, out = as_path(path), as_path(out)
    source = open_features(path)
    example = first_image(path, source)
    vocabulary = _read_vocabulary(as_path(options.vocabulary)) if options.vocabulary else None
    conversion = Conversion.plan(
        path, example, options.kind, vocabulary, options.top_k, keep_source=not options.top_k
    )
    claim = digest([_stamps(source), conversion, vocabulary and vocabulary.digest])
    with own_folder(out, _CLAIM):
        keep_origin(out, _CLAIM, claim)
        if not (out / MANIFEST).exists() or damaged_files(Dataset.open(out).checksums()):
            (out / MANIFEST).unlink(missing_ok=True)
            write_json(out / ORIGIN, Origin(source.layout, source.newline))
            shards = FeatureShards(source, conversion, vocabulary)
            figures = shards.write(out, execution)
            _, counts = totals(read_receipts(out))
            check_rejects(path, out, counts, options.max_reject_share, "--max-reject-share")
            Dataset.seal(out, figures, time.perf_counter() - started)
    manifest = Dataset.open(out).manifest
    reasons = {key: count for key, count in manifest.counts.items() if key.startswith("rejected: ")}
    about: Figures = {"layout": source.layout, "kind": conversion.kind}
    return about | manifest.figures | {"rejected": manifest.counts["images rejected"], **reasons}


def _read_vocabulary(path: Path) -> Vocabulary:
    # Imported here, since an import without lists has no need of pydantic.
    from scenemill.featurize.vocabulary import read_vocabulary

    return read_vocabulary(path)


def _stamps(source: FeatureSource) -> list[tuple[str, int, float]]:
    """Stands for the source's content, which would take as long to hash as to import."""
    statuses = {path.name: container(path).stat() for path in source.files}
    return [(name, status.st_size, status.st_mtime) for name, status in statuses.items()]
