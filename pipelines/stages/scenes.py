"""The scenes stage: a scene for every image, from the detector or from its graph."""

from functools import partial

from scenemill.featurize.annotations import Annotations
from scenemill.featurize.gold import gold_scene
from scenemill.pipelines.job import Job
from scenemill.pipelines.sharding import write_shards
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.dataset import Figures, totals
from scenemill.store.files import read_json
from scenemill.store.scenes import HDF5, describe_store, write_scenes
from scenemill.store.shards import ShardWriter
from scenemill.store.tables import IMAGES, VOCABULARY, ImageRecord


def run(job: Job) -> Figures:
    """Leaves a scene store. The gold scene of an image without a graph has no boxes."""
    return _gold(job) if job.recipe.scenes.kind == "gold" else _detected(job)


def _detected(job: Job) -> Figures:
    # Imported here, since gold scenes need no torch.
    from scenemill.featurize.ready.folder import open_detector
    from scenemill.pipelines.extraction_shards import write_store
    from scenemill.pipelines.extractors import ExtractorKey

    key = ExtractorKey.of(open_detector(job.inputs["detector"].folder), job.recipe.scenes)
    images = job.inputs["ingest"].records(IMAGES, ImageRecord)
    files = (job.image_files[image.image_id] for image in images)
    return write_store(key, files, job.folder, job.execution)


def _gold(job: Job) -> Figures:
    vocabulary = read_json(job.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)
    size = len(vocabulary.classes) + len(vocabulary.attributes)
    annotations = Annotations(job.inputs["ingest"], vocabulary, job.recipe.vocabulary.source)
    task = partial(_write_gold, annotations, job.recipe.scenes.parquet)
    describe_store(job.folder, "gold", size, vocabulary)
    tasks = dict.fromkeys(annotations.shards, task)
    receipts = write_shards("scenes", job.folder, tasks, job.execution, parallel=False)
    rows, counts = totals(list(receipts.values()))
    return {"scenes": rows[HDF5], "boxes": counts["boxes"], "vector size": size}


def _write_gold(annotations: Annotations, parquet: bool, writer: ShardWriter) -> None:
    found = annotations.read(writer.shard, False) + annotations.read(writer.shard, True)
    scenes = [gold_scene(each, annotations.vocabulary) for each in found]
    writer.counts["boxes"] += sum(len(scene.boxes) for scene in scenes)
    write_scenes(writer, scenes, parquet, annotations.vocabulary)
