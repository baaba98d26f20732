"""The scenes stage of a recipe that brings its own features, as files or as a finished store."""

import shutil
from functools import partial
from pathlib import Path

from scenemill.featurize.vocabulary import read_vocabulary
from scenemill.io.files import read_json, sha256
from scenemill.io.paths import local
from scenemill.pipelines.engine.jobs import Shards, Task, Written
from scenemill.pipelines.features.conversion import Conversion
from scenemill.pipelines.features.shards import FeatureShards, first_image
from scenemill.pipelines.stages.context import StageContext
from scenemill.recipe import Recipe
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.features.layouts import open_features
from scenemill.sources.features.source import FeatureSource
from scenemill.store.dataset import MANIFEST, Figures
from scenemill.store.scenes import HDF5, SceneStore, describe_store, store_figures
from scenemill.store.scenes.hdf5 import SceneShard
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
    _plan(recipe, open_features(path), read_vocabulary(published) if published else None)


def split(context: StageContext) -> Shards:
    """The shards of a scene store with every image of `data.features`."""
    check(context.recipe)
    if ((path := _features(context.recipe)) / MANIFEST).is_file():
        return _adopt(context, SceneStore(path), _vocabulary(context))
    return _importer(context).split()


def finish(context: StageContext, written: Written) -> Figures:
    """Counts the scenes and their boxes."""
    if not (_features(context.recipe) / MANIFEST).is_file():
        written = _importer(context).drop_repeats(written)
    return store_figures(context.folder, written.rows, written.counts)


def _importer(context: StageContext) -> FeatureShards:
    source, vocabulary = open_features(_features(context.recipe)), _vocabulary(context)
    # Without published lists, the ids of any detections are not those of this vocabulary.
    plan = _plan(
        context.recipe, source, vocabulary if context.recipe.vocabulary.published else None
    )
    return FeatureShards(source, plan, vocabulary, context.folder, context.execution)


def _vocabulary(context: StageContext) -> Vocabulary:
    return read_json(context.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)


def _features(recipe: Recipe) -> Path:
    assert recipe.data.features is not None
    return recipe.data.features


def _plan(recipe: Recipe, source: FeatureSource, labels: Vocabulary | None) -> Conversion:
    path, settings = _features(recipe), recipe.scenes
    example = first_image(path, source)
    return Conversion.plan(path, example, settings.kind, labels, settings.top_k, keep_source=False)


def _adopt(context: StageContext, store: SceneStore, vocabulary: Vocabulary) -> Shards:
    """Copies the HDF5 shards, so that the run outlives the store that it was given."""
    layout, kind = store.layout, context.recipe.scenes.kind
    if kind != "visual" and layout.vocabulary != vocabulary.digest:
        raise InputError(
            f"{store.folder}: its columns follow the vocabulary {layout.vocabulary}, but this "
            f"recipe's is {vocabulary.digest}; set vocabulary.published to the store"
        )
    labelled = store.labelled and layout.vocabulary == vocabulary.digest
    describe_store(context.folder, kind, layout.size, vocabulary, labelled, store.trained_images)
    checksums = store.dataset.manifest.files
    tasks: dict[str, Task] = {
        path.stem: partial(_copy, path, checksums[f"{HDF5}/{path.name}"].sha256)
        for path in store.dataset.paths(HDF5, ".h5")
    }
    return Shards("scenes", context.folder, tasks)


def _copy(path: Path, checksum: str, writer: ShardWriter) -> None:
    counts = SceneShard(path).box_counts
    copy = writer.file(HDF5, ".h5", len(counts))
    shutil.copyfile(local(path), copy)
    if sha256(copy) != checksum:
        raise InputError(f"{path}: damaged: its checksum is not the one in the store's manifest")
    writer.counts["boxes"] = int(counts.sum())
