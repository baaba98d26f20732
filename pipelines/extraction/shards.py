"""An extraction's shards, and the detector in each worker: loaded once, on a GPU of its own.

torch takes seconds to import, so it is imported only once the input has been checked.
"""

import math
import os
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import batched, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import BaseFileLock, FileLock, Timeout

from scenemill.featurize.detector.inference.given_boxes import GivenBoxes
from scenemill.featurize.detector.inference.interface import DetectorSpec, vector_size
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import Shards
from scenemill.schema.image import ImageFile
from scenemill.store.scenes import describe_store
from scenemill.store.shards import shard_name

if TYPE_CHECKING:
    from scenemill.featurize.detector.inference.extractor import Extractor

_SHARDS_TOGETHER = 8  # within a task, writing one shard overlaps extracting the next
_CLUSTER_WORKERS = 256  # their number is not known, so there are tasks enough for this many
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

    def load(self) -> "Extractor":
        """The one extractor that all threads of this process share."""
        with _loading:
            return _load(self)


def split_images(
    key: ExtractorKey,
    files: Iterable[ImageFile],
    folder: Path,
    execution: Execution,
    boxes: GivenBoxes | None = None,
) -> Shards:
    """Describes the store, and splits the images. Each GPU gets a worker, and a CPU gets one."""
    from scenemill.featurize.device import gpu_count

    ordered = sorted(files, key=lambda file: file.image_id)
    seen = key.detector.trained_on(file.image_id for file in ordered)
    describe_store(folder, key.settings.kind, key.vector_size, key.detector.vocabulary, True, seen)
    tasks = {}
    for index, part in enumerate(batched(ordered, key.settings.images_per_shard)):
        own = (
            {f.image_id: boxes[f.image_id] for f in part if f.image_id in boxes} if boxes else None
        )
        tasks[shard_name(index)] = part, own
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
