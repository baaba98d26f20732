"""An extraction's shards, and the detector in each worker: loaded once, on a GPU of its own.

torch takes seconds to import, so it is imported only once the input has been checked.
"""

import math
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from scenemill.featurize.detector.inference.given_boxes import DrawnBoxes
from scenemill.featurize.detector.inference.interface import (
    DetectorSpec,
    keeps_features,
    vector_size,
)
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import Shards
from scenemill.sources.image_list import ImageList
from scenemill.store.provenance import DETECTOR, Provenance
from scenemill.store.scenes.writing import describe_store

if TYPE_CHECKING:
    from scenemill.featurize.detector.inference.extractor import Extractor

_SHARDS_TOGETHER = 8  # within a task, writing one shard overlaps extracting the next
_CLUSTER_WORKERS = 256  # their number is not known, so there are tasks enough for this many
_NOT_RECORDED = ("batch_size", "images_per_shard", "keep_features")  # the last may be unset
_loading = threading.Lock()


@dataclass(frozen=True)
class ExtractorKey:
    """What travels to a worker. The digest tells a retrained detector from the one before."""

    detector: DetectorSpec = field(compare=False)
    digest: str
    settings: SceneSettings
    vector_size: int

    @classmethod
    def of(cls, detector: DetectorSpec, settings: SceneSettings) -> "ExtractorKey":
        """Raises InputError if the detector cannot extract with these settings."""
        return cls(detector, detector.digest, settings, vector_size(detector, settings))

    def provenance(self, given_boxes: bool = False) -> Provenance:
        """All that decides its scenes, but for the images."""
        return {
            DETECTOR: self.digest,
            "the boxes": "given" * given_boxes,
            **{name: repr(value) for name, value in self.settings if name not in _NOT_RECORDED},
            **({"keep_features": "True"} if keeps_features(self.detector, self.settings) else {}),
        }

    def describe(self, folder: Path, given_boxes: bool = False) -> None:
        """Writes the description of a store of its scenes."""
        kind, provenance = self.settings.kind, self.provenance(given_boxes)
        describe_store(folder, kind, self.vector_size, self.detector.vocabulary, True, provenance)

    def load(self) -> "Extractor":
        """The one extractor that all threads of this process share."""
        with _loading:
            return _load(self)


@dataclass(frozen=True)
class _Part:
    """Unpacks as one shard's files and their boxes. Only those travel, not the whole list."""

    images: ImageList
    rows: np.ndarray
    boxes: Mapping[str, DrawnBoxes] | None

    def __iter__(self) -> Iterator[Any]:
        files, given = self.images.files(self.rows), self.boxes
        yield files
        yield given and {f.image_id: given[f.image_id] for f in files if f.image_id in given}

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)


def split_images(
    key: ExtractorKey,
    images: ImageList,
    rows: np.ndarray,
    names: Iterable[str],
    folder: Path,
    execution: Execution,
    boxes: Mapping[str, DrawnBoxes] | None = None,
) -> Shards:
    """Describes the store, and splits some images. Each GPU gets a worker, and a CPU gets one."""
    key.describe(folder, boxes is not None)
    if not len(rows):
        return Shards("scenes", folder, {})
    from scenemill.featurize.device import gpu_count

    size = key.settings.images_per_shard
    tasks = {
        name: _Part(images, rows[start : start + size], boxes)
        for start, name in zip(range(0, len(rows), size), names, strict=False)
    }
    gpus = gpu_count()
    spread = (
        execution.local_workers(math.inf, gpus or 1) if execution.is_local else _CLUSTER_WORKERS
    )
    # On a CPU, writing takes a thousandth of the time, so there is nothing to overlap.
    rounds = math.ceil(len(tasks) / spread / _SHARDS_TOGETHER) or 1
    together = max(1, len(tasks) // (spread * rounds)) if gpus or not execution.is_local else 1
    write = partial(_extract, key, execution.is_local)
    return Shards("scenes", folder, tasks, math.inf, write, together, workers=gpus or 1)


def unload() -> None:
    """Frees this process's detector, if it has one."""
    if _load.cache_info().currsize:
        from scenemill.featurize.device import release_memory

        _load.cache_clear()
        release_memory()


def claim_slot(folder: Path) -> tuple[int, BaseFileLock]:
    """The lowest number that nobody on this machine holds. It is held as long as its lock."""
    for number in count():
        try:
            return number, FileLock(folder / f"{number}.lock", thread_local=False).acquire(0).lock
        except Timeout:
            continue
    raise AssertionError


def _extract(key: ExtractorKey, is_local: bool, folder: Path, tasks: dict[str, Any]) -> None:
    import torch

    from scenemill.featurize.detector.inference.writing import extract_shards

    if not is_local:  # a cluster has a worker for each core
        torch.set_num_threads(1)
    tasks = {name: tuple(part) for name, part in tasks.items()}
    given = [boxes for _, boxes in tasks.values() if boxes is not None]
    boxes = {key: value for own in given for key, value in own.items()} if given else None
    extract_shards(key.load(), {name: files for name, (files, _) in tasks.items()}, folder, boxes)


@cache
def _own_slot() -> tuple[int, BaseFileLock]:
    return claim_slot(Path(tempfile.gettempdir(), f"scenemill-gpus-{os.getuid()}"))


@lru_cache(maxsize=1)
def _load(key: ExtractorKey) -> "Extractor":
    import torch

    from scenemill.featurize.detector.inference.extractor import Extractor
    from scenemill.featurize.device import gpu_count

    gpus = gpu_count()
    device = torch.device("cuda", _own_slot()[0] % gpus) if gpus > 1 else None
    return Extractor(key.detector, key.settings, device)
