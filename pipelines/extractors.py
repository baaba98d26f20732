"""The detector in a Beam worker: loaded once, and on a GPU that no other worker has.

torch and detectron2 take seconds to import, so bad input is refused before they are.
"""

import os
import tempfile
import threading
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

from scenemill.featurize.detector.inference.interface import DetectorSpec, vector_size
from scenemill.featurize.detector.settings import SceneSettings

if TYPE_CHECKING:
    from scenemill.featurize.detector.inference.extractor import Extractor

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


def unload() -> None:
    """Frees this process's detector."""
    _load.cache_clear()


def claim_slot(folder: Path) -> tuple[int, BaseFileLock]:
    """The lowest number that nobody on this machine holds. It is held as long as its lock."""
    slots = ((n, FileLock(folder / f"{n}.lock", thread_local=False)) for n in count())
    return next((number, lock) for number, lock in slots if _acquire(lock))


def _acquire(lock: BaseFileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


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
