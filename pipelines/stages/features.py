"""The scenes stage of a recipe that brings its own features, as files or as a finished store."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from scenemill.featurize.vocabulary import read_vocabulary
from scenemill.io.files import read_json
from scenemill.pipelines.engine.jobs import Shards, Written
from scenemill.pipelines.features.conversion import Conversion
from scenemill.pipelines.features.shards import FeatureShards, first_image
from scenemill.pipelines.stages.context import StageContext
from scenemill.recipe import Recipe
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError
from scenemill.schema.image import same_shape
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.features.layouts import open_features
from scenemill.sources.features.source import FeatureSource
from scenemill.store.dataset import MANIFEST, Figures
from scenemill.store.provenance import SceneLayout, describe_origin
from scenemill.store.scenes import HDF5, LAYOUT, SceneStore
from scenemill.store.scenes.hdf5 import SceneShard
from scenemill.store.scenes.stored_shard import StoredShard
from scenemill.store.scenes.writing import describe_store, store_figures
from scenemill.store.tables import IMAGES, VOCABULARY, ImageRecord


def check(recipe: Recipe) -> None:
    """Raises InputError for what is wrong with the features and shows before any stage has run."""
    path, kind = _features(recipe), recipe.scenes.kind
    if (path / MANIFEST).is_file():
        if (stored := SceneStore(path).layout.kind) != kind:
            raise InputError(f"{path}: its scenes are {stored}, but scenes.kind is {kind}")
        return
    source, published = open_features(path), recipe.vocabulary.published
    if source.labels and not published:
        return  # its labels are names, which fit any vocabulary
    if kind != "visual" and not published:
        raise InputError(
            f"{path}: symbolic scenes need the lists that its detections refer to; "
            'set vocabulary.published, or scenes.kind = "visual"'
        )
    _plan(recipe, source, read_vocabulary(published) if published else None)


def split(context: StageContext) -> Shards:
    """The shards of a scene store with every image of `data.features`."""
    check(context.recipe)
    if ((path := _features(context.recipe)) / MANIFEST).is_file():
        return _adopt(context, SceneStore(path), _vocabulary(context))
    return _importer(context).split()


def finish(context: StageContext, written: Written) -> Figures:
    """Counts the scenes and their boxes, and compares them with the recipe's images."""
    if not (_features(context.recipe) / MANIFEST).is_file():
        written = _importer(context).drop_repeats(written)
    figures = store_figures(context.folder, written.rows, written.counts)
    if rejected := written.rows[REJECTS]:
        figures["rejected"] = rejected
    if misfits := _count_misfits(context, written):
        figures["of another shape than the image with their id"] = misfits
    return figures | {
        "origin": describe_origin(read_json(context.folder / LAYOUT, SceneLayout), written.rows)
    }


def _count_misfits(context: StageContext, written: Written) -> int:
    """Such scenes are of stretched copies, which do no harm, or of other pictures."""
    records = context.inputs["ingest"].records(IMAGES, ImageRecord)
    sizes = {image.image_id: (image.width, image.height) for image in records}
    return sum(
        not same_shape(size, sizes.get(key, size))
        for path in written.files.get(HDF5, ())
        for key, size in SceneShard(path).sizes.items()
    )


def _importer(context: StageContext) -> FeatureShards:
    source, vocabulary = open_features(_features(context.recipe)), _vocabulary(context)
    # Without published lists, the ids of any detections are not those of this vocabulary.
    known = context.recipe.vocabulary.published or source.labels
    plan = _plan(context.recipe, source, vocabulary if known else None)
    return FeatureShards(source, plan, vocabulary, context.folder, context.execution)


def _vocabulary(context: StageContext) -> Vocabulary:
    return read_json(context.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)


def _features(recipe: Recipe) -> Path:
    assert recipe.data.features is not None
    return recipe.data.features


def _plan(recipe: Recipe, source: FeatureSource, labels: Vocabulary | None) -> Conversion:
    path, settings = _features(recipe), recipe.scenes
    example = first_image(path, source)
    return Conversion.plan(
        path, example, settings.kind, labels, settings.top_k, False, source.labels
    )


def _adopt(context: StageContext, store: SceneStore, vocabulary: Vocabulary) -> Shards:
    """Copies the scenes and their images' records, so that the run outlives the given store."""
    layout, kind = store.layout, context.recipe.scenes.kind
    if kind != "visual" and layout.vocabulary != vocabulary.digest:
        raise InputError(
            f"{store.folder}: its columns follow the vocabulary {layout.vocabulary}, but this "
            f"recipe's is {vocabulary.digest}; set vocabulary.published to the store"
        )
    labelled = store.labelled and layout.vocabulary == vocabulary.digest
    provenance = store.recorded_layout.provenance
    describe_store(context.folder, kind, layout.size, vocabulary, labelled, provenance)
    shards = StoredShard.all_in(store.folder, store.dataset.manifest.files)
    needed = [
        replace(shard, checksums={t: c for t, c in shard.checksums.items() if t in (HDF5, IMAGES)})
        for shard in shards
    ]
    return Shards("scenes", context.folder, {each.name: partial(each.copy, ()) for each in needed})
