"""The scenes stage: a scene for every image, from the detector or from its graph."""

from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from scenemill.featurize.annotations import Annotations
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.gold import gold_scene
from scenemill.pipelines.job import Job
from scenemill.pipelines.sharding import Task, write_shards
from scenemill.schema.errors import Reject
from scenemill.schema.image import ImageFile
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.dataset import Figures, totals
from scenemill.store.files import read_json
from scenemill.store.scenes import HDF5, describe_store, write_scenes
from scenemill.store.shards import ShardWriter, shard_name
from scenemill.store.tables import IMAGES, VOCABULARY, ImageRecord

if TYPE_CHECKING:
    from scenemill.featurize.detector.extraction import Extractor


def run(job: Job) -> Figures:
    """Leaves a scene store. The gold scene of an image without a graph has no boxes."""
    settings, ingest = job.recipe.scenes, job.inputs["ingest"]
    tasks: dict[str, Task]
    if settings.kind == "gold":
        vocabulary = read_json(job.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)
        size = len(vocabulary.classes) + len(vocabulary.attributes)
        annotations = Annotations(ingest, vocabulary, job.recipe.vocabulary.source)
        tasks = dict.fromkeys(annotations.shards, partial(_write_gold, annotations, settings))
    else:
        detector = job.inputs["detector"]
        model = (detector.folder.absolute(), detector.digest(), settings)
        vocabulary, size = _extractor(*model).vocabulary, _extractor(*model).vector_size
        ids = sorted(image.image_id for image in ingest.records(IMAGES, ImageRecord))
        shards = batched((job.image_files[key] for key in ids), settings.images_per_shard)
        tasks = {
            shard_name(index): partial(_write_detected, *model, files)
            for index, files in enumerate(shards)
        }
    describe_store(job.folder, settings.kind, size, vocabulary)
    receipts = write_shards("scenes", job.folder, tasks, job.execution, parallel=False)
    _extractor.cache_clear()
    rows, counts = totals(list(receipts.values()))
    return {"scenes": rows[HDF5], "boxes": counts["boxes"], "vector size": size}


@lru_cache(maxsize=1)
def _extractor(folder: Path, _digest: str, settings: SceneSettings) -> "Extractor":
    """Loaded once in each worker. The digest tells a retrained detector from the one before."""
    # Imported here, since gold scenes need no torch.
    from scenemill.featurize.detector.extraction import Extractor

    return Extractor(folder, settings)


def _write_detected(
    folder: Path,
    digest: str,
    settings: SceneSettings,
    files: Iterable[ImageFile],
    writer: ShardWriter,
) -> None:
    found = list(_extractor(folder, digest, settings).scenes(files))
    writer.rejects += [each for each in found if isinstance(each, Reject)]
    writer.counts.update({"images read": len(found), "images rejected": len(writer.rejects)})
    _write(writer, [each for each in found if isinstance(each, Scene)], settings)


def _write_gold(annotations: Annotations, settings: SceneSettings, writer: ShardWriter) -> None:
    found = annotations.read(writer.shard, False) + annotations.read(writer.shard, True)
    _write(writer, [gold_scene(each, annotations.vocabulary) for each in found], settings)


def _write(writer: ShardWriter, scenes: list[Scene], settings: SceneSettings) -> None:
    writer.counts["boxes"] += sum(len(scene.boxes) for scene in scenes)
    write_scenes(writer, scenes, settings.parquet)
