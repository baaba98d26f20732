"""The detector in a Beam worker: loaded once, and on a GPU that no other worker has."""

import getpass
import tempfile
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import count
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout

from scenemill.featurize.detector.extraction import Extractor
from scenemill.featurize.detector.folder import detector_digest
from scenemill.featurize.detector.settings import SceneSettings

_loading = threading.Lock()


@dataclass(frozen=True)
class ExtractorKey:
    """What travels to a worker. The digest tells a retrained detector from the one before."""

    folder: Path
    digest: str
    settings: SceneSettings

    @classmethod
    def of(cls, folder: Path, settings: SceneSettings) -> "ExtractorKey":
        """For the detector in `folder` as it is now."""
        return cls(folder.absolute(), detector_digest(folder), settings)

    def load(self) -> Extractor:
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
    return claim_slot(Path(tempfile.gettempdir(), f"scenemill-gpus-{getpass.getuser()}"))


@lru_cache(maxsize=1)
def _load(key: ExtractorKey) -> Extractor:
    gpus = torch.cuda.device_count()
    device = torch.device("cuda", _own_slot()[0] % gpus) if gpus > 1 else None
    return Extractor(key.folder, key.settings, device)
