"""Opens any detector by its name or path, and records a ready one as a run's detector."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from scenemill.featurize.detector.folder import TRAINED_IMAGES, TrainedDetector
from scenemill.featurize.detector.inference.interface import DetectorSpec
from scenemill.featurize.ready.bottom_up.spec import BottomUp
from scenemill.featurize.ready.labels import ready_vocabulary
from scenemill.featurize.ready.settings import READY_NAMES, ReadyDetector
from scenemill.featurize.ready.zero_shot.spec import ZeroShot
from scenemill.io.files import read_json, replacing, write_json
from scenemill.io.paths import as_path, local
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.tables import VOCABULARY

READY = "ready.json"

type DetectorName = str | os.PathLike[str] | ReadyDetector
"""`zero-shot`, `bottom-up`, a file of bottom-up's weights, a detector's folder, or settings."""


class _Record(Struct):
    settings: dict[str, str]
    digest: str


def open_detector(
    detector: DetectorName, vocabulary: str | os.PathLike[str] | None = None
) -> DetectorSpec:
    """Finds a detector, and downloads what a ready one lacks. Raises InputError.

    `vocabulary` names the labels of a ready detector; a folder has its own.
    """
    if settings := ready_settings(detector):
        labels = ready_vocabulary(settings.name, as_path(vocabulary) if vocabulary else None)
        return fetch_ready(settings, labels)
    assert not isinstance(detector, ReadyDetector)
    folder = as_path(detector).absolute()
    found = _read_ready(folder) if (folder / READY).is_file() else TrainedDetector.open(folder)
    if vocabulary:
        raise InputError(f"{folder}: this detector has its own vocabulary; leave the other out")
    return found


def ready_settings(detector: DetectorName) -> ReadyDetector | None:
    """The ready detector that a name or a file stands for; None for a folder.

    A folder that is called `zero-shot` is named as `./zero-shot`, or by a `Path`.
    """
    if isinstance(detector, ReadyDetector):
        return detector
    if isinstance(detector, str) and detector in READY_NAMES:
        return ReadyDetector.model_validate({"name": detector})
    if (path := as_path(detector)).is_file():
        return ReadyDetector(name="bottom-up", weights=path.absolute())
    if not path.exists():
        raise InputError(f"{path}: no such folder or file, and not {' or '.join(READY_NAMES)}")
    return None


def fetch_ready(settings: ReadyDetector, vocabulary: Vocabulary) -> ZeroShot | BottomUp:
    """A ready detector with these labels, downloaded if need be."""
    return (ZeroShot if settings.name == "zero-shot" else BottomUp).fetch(settings, vocabulary)


def write_ready(detector: ZeroShot | BottomUp, folder: Path, trained_on: Iterable[str]) -> None:
    """Writes a folder from which `open_detector` gives this very detector, or refuses."""
    if isinstance(detector, ZeroShot):
        settings = detector.settings
    else:
        name = f"weights{detector.weights.suffix}"
        with replacing(folder / name) as copy:
            shutil.copyfile(local(detector.weights), copy)
        settings = ReadyDetector(name="bottom-up", weights=Path(name))
    write_json(folder / VOCABULARY, detector.vocabulary)
    write_json(folder / TRAINED_IMAGES, sorted(trained_on))
    values = settings.model_dump(mode="json", exclude_none=True)
    write_json(folder / READY, _Record(values, detector.digest))


def _read_ready(folder: Path) -> DetectorSpec:
    record = read_json(folder / READY, _Record)
    settings = ReadyDetector.checked(record.settings, folder / READY)
    if settings.weights:
        settings = settings.model_copy(update={"weights": folder / settings.weights.name})
    detector = fetch_ready(settings, read_json(folder / VOCABULARY, Vocabulary))
    if detector.digest != record.digest:
        raise InputError(
            f"{folder}: its models or labels have changed since it was made; "
            "delete this folder and run the recipe again"
        )
    return detector
