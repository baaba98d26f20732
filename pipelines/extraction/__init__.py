"""Scenes for any images: a call that writes a store, and a Beam transform."""

from functools import partial
from typing import TYPE_CHECKING, TypedDict

from scenemill.featurize.detector.inference.given_boxes import read_boxes
from scenemill.featurize.detector.inference.interface import keeps_features
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import DetectorName, open_detector
from scenemill.io.files import sha256
from scenemill.io.paths import Location, as_path
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import ShardedJob, Written
from scenemill.pipelines.extraction.shards import ExtractorKey, split_images, unload
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError, Reject
from scenemill.sources.checksums import Checksums, digest
from scenemill.sources.images import SUFFIXES, find_images
from scenemill.store.dataset import Dataset, Figures
from scenemill.store.ownership import Origin
from scenemill.store.scenes import store_figures
from scenemill.store.shards import SCRATCH, finished_shards

if TYPE_CHECKING:
    from scenemill.pipelines.extraction.transform import ExtractScenes

__all__ = ["ExtractScenes", "extract"]

ORIGIN = "extraction.json"
_Record = TypedDict("_Record", {"the detector": str, "the images": str, "the boxes": str})
_NOT_RECORDED = ("batch_size", "keep_features")  # one changes nothing; the other may be unset


def extract(
    images: Location,
    detector: DetectorName,
    out: Location,
    settings: SceneSettings | None = None,
    boxes: Location | None = None,
    execution: Execution | None = None,
    vocabulary: Location | None = None,
) -> Dataset:
    """Writes a scene store for a folder, a zip or one image, as `scenemill.extract` describes."""
    folder, execution = as_path(out), execution or Execution()
    if not (files := find_images([source := as_path(images).absolute()])):
        raise InputError(f"{images}: holds no images ({', '.join(SUFFIXES)})")
    given = read_boxes(as_path(boxes)) if boxes else None
    if given is not None and not given.keys() & files.keys():
        raise InputError(f"{boxes}: names none of the images, whose ids are such as {min(files)!r}")
    key = ExtractorKey.of(open_detector(detector, vocabulary), settings or SceneSettings())
    checksums = Checksums(folder / ".checksums.json")
    record = {
        "the detector": key.digest,
        "the images": digest(checksums.of_images(files.values())),
        "the boxes": sha256(as_path(boxes)) if boxes else "",
        **{name: repr(value) for name, value in key.settings if name not in _NOT_RECORDED},
        **({"keep_features": "True"} if keeps_features(key.detector, key.settings) else {}),
    }

    def finish(written: Written) -> Figures:
        checksums.save()
        unload()
        figures = store_figures(folder, written.rows, written.counts)
        figures["rejected"] = len(files) - int(figures["scenes"])
        if given is not None:
            figures["ids without an image"] = len(given.keys() - files.keys())
        return figures

    # An attempt that finished no shard does not stand in the way of another.
    origin = Origin(ORIGIN, _Record, record, () if finished_shards(folder) else (SCRATCH,))
    split = partial(split_images, key, files.values(), folder, execution, given)
    store = ShardedJob(split, finish, origin, [source]).run(folder, execution)
    if not store.manifest.figures["scenes"]:
        first = next(store.records(REJECTS, Reject))
        raise InputError(
            f"{images}: every image was rejected, such as {first.source}: {first.reason}"
        )
    return store


def __getattr__(name: str) -> object:
    """Loads the transform on demand, since `extract` starts a second sooner without Beam."""
    if name != "ExtractScenes":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from scenemill.pipelines.extraction.transform import ExtractScenes

    return ExtractScenes
