"""The scenes stage of a recipe that brings its own features, as files or as a finished store."""

import shutil
from functools import partial
from pathlib import Path

from scenemill.pipelines.feature_conversion import Conversion
from scenemill.pipelines.feature_shards import FeatureShards, first_image
from scenemill.pipelines.job import Job
from scenemill.pipelines.sharding import Task, write_shards
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.features.layouts import open_features
from scenemill.store.dataset import MANIFEST, Figures
from scenemill.store.files import read_json, sha256
from scenemill.store.scene_shards import SceneShard
from scenemill.store.scenes import HDF5, SceneStore, describe_store
from scenemill.store.shards import ShardWriter
from scenemill.store.tables import VOCABULARY


def run(job: Job) -> Figures:
    """Leaves a scene store with every image of `data.features`."""
    path, settings = job.recipe.data.features, job.recipe.scenes
    assert path is not None
    vocabulary = read_json(job.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)
    if (path / MANIFEST).is_file():
        return _adopt(job, SceneStore(path.absolute()), vocabulary)
    if settings.kind != "visual" and not job.recipe.vocabulary.published:
        raise InputError(
            f"{path}: symbolic scenes need the lists that its detections refer to; "
            'set vocabulary.published, or scenes.kind = "visual"'
        )
    source = open_features(path)
    example = first_image(path, source)
    # Without published lists, the ids of any detections are not those of this vocabulary.
    labels = vocabulary if job.recipe.vocabulary.published else None
    conversion = Conversion.plan(
        path, example, settings.kind, labels, settings.top_k, keep_source=False
    )
    shards = FeatureShards(source, conversion, vocabulary)
    return shards.write(job.folder, job.execution)


def _adopt(job: Job, store: SceneStore, vocabulary: Vocabulary) -> Figures:
    """Copies the HDF5 shards, so that the run outlives the store that it was given."""
    layout, kind = store.layout, job.recipe.scenes.kind
    if layout.kind != kind:
        raise InputError(f"{store.folder}: its scenes are {layout.kind}, but scenes.kind is {kind}")
    if kind != "visual" and layout.vocabulary != vocabulary.digest:
        raise InputError(
            f"{store.folder}: its columns follow the vocabulary {layout.vocabulary}, but this "
            f"recipe's is {vocabulary.digest}; set vocabulary.published to the store's lists"
        )
    describe_store(job.folder, kind, layout.size, vocabulary)
    checksums = store.dataset.manifest.files
    tasks: dict[str, Task] = {
        path.stem: partial(_copy, path, checksums[f"{HDF5}/{path.name}"].sha256)
        for path in store.dataset.paths(HDF5, ".h5")
    }
    receipts = write_shards("scenes", job.folder, tasks, job.execution, parallel=False)
    boxes = sum(receipt.counts["boxes"] for receipt in receipts.values())
    return {"scenes": len(store), "boxes": boxes, "vector size": layout.size}


def _copy(path: Path, checksum: str, writer: ShardWriter) -> None:
    counts = SceneShard(path).box_counts
    copy = writer.file(HDF5, ".h5", len(counts))
    shutil.copyfile(path, copy)
    if sha256(copy) != checksum:
        raise InputError(f"{path}: damaged: its checksum is not the one in the store's manifest")
    writer.counts["boxes"] = int(counts.sum())
