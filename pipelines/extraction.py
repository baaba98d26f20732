"""Scene vectors for any images: a call that writes a store, and a Beam transform."""

import os
import time
from typing import TYPE_CHECKING

from scenemill.featurize.detector.inference.given_boxes import read_boxes
from scenemill.featurize.detector.inference.interface import keeps_features
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import DetectorName, open_detector
from scenemill.locations import as_path
from scenemill.pipelines.checksums import Checksums, digest
from scenemill.pipelines.execution import Execution
from scenemill.pipelines.extractors import ExtractorKey
from scenemill.schema.errors import InputError
from scenemill.sources.images import SUFFIXES, find_images
from scenemill.store.claims import keep_origin, own_folder
from scenemill.store.dataset import Dataset
from scenemill.store.files import sha256
from scenemill.store.shards import SCRATCH, finished_shards

if TYPE_CHECKING:
    from scenemill.pipelines.extraction_transform import ExtractScenes

__all__ = ["ExtractScenes", "extract"]

ORIGIN = "extraction.json"
_CHECKSUMS = ".checksums.json"
_NOT_RECORDED = (
    "batch_size",
    "keep_features",
)  # the first changes nothing; the second may be unset

Location = str | os.PathLike[str]


def extract(
    images: Location,
    detector: DetectorName,
    out: Location,
    settings: SceneSettings | None = None,
    boxes: Location | None = None,
    execution: Execution | None = None,
    vocabulary: Location | None = None,
) -> Dataset:
    """Writes a scene store for a folder, a zip or one image, which `SceneStore(out)` then opens.

    `detector` is `"zero-shot"`, `"bottom-up"`, a file of bottom-up's weights, a detector's folder
    or a `ReadyDetector`. `vocabulary` names a ready detector's labels. Raises InputError.

    A rerun skips the finished shards. A folder that holds anything else is refused.
    """
    started, folder = time.perf_counter(), as_path(out)
    if not (files := find_images([as_path(images).absolute()])):
        raise InputError(f"{images}: holds no images ({', '.join(SUFFIXES)})")
    given = read_boxes(as_path(boxes)) if boxes else None
    if given is not None and not given.keys() & files.keys():
        raise InputError(f"{boxes}: names none of the images, whose ids are such as {min(files)!r}")
    key = ExtractorKey.of(open_detector(detector, vocabulary), settings or SceneSettings())
    with own_folder(folder, ORIGIN):
        checksums = Checksums(folder / _CHECKSUMS)
        origin = {
            "the detector": key.digest,
            "the images": digest(checksums.of_images(files.values())),
            "the boxes": sha256(as_path(boxes)) if boxes else "",
            **{name: repr(value) for name, value in key.settings if name not in _NOT_RECORDED},
            **({"keep_features": "True"} if keeps_features(key.detector, key.settings) else {}),
        }
        # An attempt that finished no shard does not stand in the way of another.
        keep_origin(folder, ORIGIN, origin, () if finished_shards(folder) else (SCRATCH,))
        checksums.save()
        from scenemill.pipelines.extraction_shards import write_store  # torch, after the checks

        figures = write_store(key, files.values(), folder, execution or Execution(), given)
        figures["rejected"] = len(files) - int(figures["scenes"])
        if given is not None:
            figures["ids without an image"] = len(given.keys() - files.keys())
        return Dataset.seal(folder, figures, time.perf_counter() - started)


def __getattr__(name: str) -> object:
    """The transform is loaded on demand, since `extract` on one worker starts without Beam."""
    if name != "ExtractScenes":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from scenemill.pipelines.extraction_transform import ExtractScenes

    return ExtractScenes
