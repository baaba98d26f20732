"""The scenes stage of a recipe that brings its own features, as files or as a finished store."""

import shutil
from functools import partial
from pathlib import Path

from scenemill.featurize.vocabulary import published_vocabulary
from scenemill.pipelines.feature_conversion import Conversion
from scenemill.pipelines.feature_shards import FeatureShards, first_image
from scenemill.pipelines.job import Job
from scenemill.pipelines.sharding import Task, write_shards
from scenemill.recipe import Recipe
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.features.layouts import open_features
from scenemill.sources.features.source import FeatureSource
from scenemill.store.dataset import MANIFEST, Figures
from scenemill.store.files import read_json, sha256
from scenemill.store.scene_shards import SceneShard
from scenemill.store.scenes import HDF5, SceneStore, describe_store
from scenemill.store.shards import ShardWriter
from scenemill.store.tables import VOCABULARY


def check(recipe: Recipe) -> None:
    """Raises InputError for what is wrong with the features and shows before any stage has run."""
    path, kind = _features(recipe), recipe.scenes.kind
    if (path / MANIFEST).is_file():
        if (stored := SceneStore(path).layout.kind) != kind:
            raise InputError(f"{path}: its scenes are {stored}, but scenes.kind is {kind}")
        return
    if kind != "visual" and not recipe.vocabulary.published:
        raise InputError(
            f"{path}: symbolic scenes need the lists that its detections refer to; "
            'set vocabulary.published, or scenes.kind = "visual"'
        )
    published = recipe.vocabulary.published
    _plan(recipe, open_features(path), published_vocabulary(published) if published else None)


def run(job: Job) -> Figures:
    """Leaves a scene store with every image of `data.features`."""
    check(job.recipe)
    path = _features(job.recipe)
    vocabulary = read_json(job.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)
    if (path / MANIFEST).is_file():
        return _adopt(job, SceneStore(path), vocabulary)
    source = open_features(path)
    # Without published lists, the ids of any detections are not those of this vocabulary.
    labels = vocabulary if job.recipe.vocabulary.published else None
    shards = FeatureShards(source, _plan(job.recipe, source, labels), vocabulary)
    return shards.write(job.folder, job.execution)


def _features(recipe: Recipe) -> Path:
    assert recipe.data.features is not None
    return recipe.data.features


def _plan(recipe: Recipe, source: FeatureSource, labels: Vocabulary | None) -> Conversion:
    path, settings = _features(recipe), recipe.scenes
    example = first_image(path, source)
    return Conversion.plan(path, example, settings.kind, labels, settings.top_k, keep_source=False)


def _adopt(job: Job, store: SceneStore, vocabulary: Vocabulary) -> Figures:
    """Copies the HDF5 shards, so that the run outlives the store that it was given."""
    layout, kind = store.layout, job.recipe.scenes.kind
    if kind != "visual" and layout.vocabulary != vocabulary.digest:
        raise InputError(
            f"{store.folder}: its columns follow the vocabulary {layout.vocabulary}, but this "
            f"recipe's is {vocabulary.digest}; set vocabulary.published to the store's lists"
        )
    labelled = store.labelled and layout.vocabulary == vocabulary.digest
    describe_store(job.folder, kind, layout.size, vocabulary, labelled)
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
