"""The scenes stage: a scene for every image, from the detector."""

from itertools import count

from scenemill.featurize.ready.folder import open_detector
from scenemill.pipelines.engine.jobs import Shards, Written
from scenemill.pipelines.extraction.shards import ExtractorKey, split_images, unload
from scenemill.pipelines.stages.context import StageContext
from scenemill.sources.image_list import ImageList
from scenemill.sources.walking import Skipped
from scenemill.store.dataset import Figures
from scenemill.store.scenes.writing import store_figures
from scenemill.store.shards import shard_name
from scenemill.store.tables import IMAGES, ImageRecord


def split(context: StageContext) -> Shards:
    """The shards of a scene store."""
    key = ExtractorKey.of(open_detector(context.inputs["detector"].folder), context.recipe.scenes)
    images = context.inputs["ingest"].records(IMAGES, ImageRecord)
    files = ImageList((context.image_files[image.image_id] for image in images), Skipped())
    names = map(shard_name, count())
    return split_images(key, files, files.rows, names, context.folder, context.execution)


def finish(context: StageContext, written: Written) -> Figures:
    """Counts the scenes and their boxes."""
    unload()
    return store_figures(context.folder, written.rows, written.counts)
