"""A trained detector is one self-contained folder. These parts of it are read without torch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from safetensors import SafetensorError, safe_open

from scenemill.featurize.detector.inference.interface import Predictor, require_proposals
from scenemill.featurize.detector.settings import Architecture, BoxSelection
from scenemill.io.files import read_json, sha256
from scenemill.io.paths import local
from scenemill.schema.errors import InputError, require_package
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.tables import VOCABULARY
from scenemill.store.weights import require_whole

if TYPE_CHECKING:
    import torch

WEIGHTS = "weights.safetensors"
SETTINGS = "settings.json"
HISTORY = "history.json"
TRAINED_IMAGES = "trained_images.json"
TRAINED_CHECKSUMS = "trained_checksums.json"  # of the same images' bytes; format 1 has none


def trained_images(folder: Path) -> set[str]:
    """The ids of the images that the detector trained on. No score may rest on them."""
    if not (folder / TRAINED_IMAGES).is_file():
        _check(folder)
    return read_json(folder / TRAINED_IMAGES, set[str])


def trained_checksums(folder: Path) -> set[str]:
    """The SHA-256 of those images, by which a copy under another id is known."""
    path = folder / TRAINED_CHECKSUMS
    return read_json(path, set[str]) if path.is_file() else set()


def of_visual_genome(image_ids: Iterable[str]) -> set[str]:
    """The ids that are numbers, as Visual Genome's are. bottom-up trained on nine in ten of its."""
    return set(filter(str.isdecimal, image_ids))


def read_architecture(folder: Path) -> Architecture:
    """The part of the training's settings that it takes to rebuild the model."""
    _check(folder)
    architecture = read_json(folder / SETTINGS, dict).get("architecture")
    return Architecture.checked(architecture, f"{folder / SETTINGS}: architecture")


def read_vocabulary(folder: Path) -> Vocabulary:
    """The one that the weights learned. Weights that are cut short are refused here too."""
    vocabulary = read_json(folder / VOCABULARY, Vocabulary)
    try:
        with safe_open(local(folder / WEIGHTS), "numpy") as file:
            learned = (file.metadata() or {}).get("vocabulary")
    except SafetensorError as error:
        raise InputError(f"{folder / WEIGHTS}: damaged, or not safetensors ({error})") from error
    if learned is None:
        raise InputError(f"{folder / WEIGHTS}: not the weights of a scenemill detector")
    if learned != vocabulary.digest:
        raise InputError(f"{folder / VOCABULARY}: not the vocabulary that the weights learned")
    return vocabulary


@dataclass(frozen=True)
class TrainedDetector:
    """The `DetectorSpec` of a detector's folder, as it was when opened."""

    folder: Path
    architecture: Architecture
    vocabulary: Vocabulary
    digest: str
    keeps_features = False

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Raises InputError if the folder is not a trained detector's."""
        architecture, vocabulary = read_architecture(folder), read_vocabulary(folder)
        require_whole(folder / WEIGHTS, SETTINGS, VOCABULARY, TRAINED_IMAGES, TRAINED_CHECKSUMS)
        digest = "".join(sha256(folder / name)[:16] for name in (WEIGHTS, SETTINGS, VOCABULARY))
        return cls(folder.absolute(), architecture, vocabulary, digest)

    def __str__(self) -> str:
        return str(self.folder / WEIGHTS)

    @property
    def feature_size(self) -> int:
        return self.architecture.feature_size

    def trained_on(self, checksums: Mapping[str, str]) -> set[str]:
        ids, contents = trained_images(self.folder), trained_checksums(self.folder)
        ids |= of_visual_genome(checksums) if self.architecture.caffe else set()
        return {key for key, content in checksums.items() if key in ids or content in contents}

    def check(self, selection: BoxSelection) -> None:
        require_package("detectron2")
        require_proposals(self, selection, self.architecture.proposals)

    def load(self, device: "torch.device", dtype: "torch.dtype") -> Predictor:
        from scenemill.featurize.detector.inference.rcnn import RcnnPredictor, optimize
        from scenemill.featurize.detector.modeling.weights import load_detector

        return RcnnPredictor(optimize(load_detector(self.folder), device, dtype))


def _check(folder: Path) -> None:
    for name in (WEIGHTS, SETTINGS, VOCABULARY, TRAINED_IMAGES):
        if not (folder / name).is_file():
            cause = f"no {name}" if folder.is_dir() else "not a folder"
            raise InputError(
                f"{folder}: {cause}, so this is not a trained detector; "
                "a run keeps its own in outputs/detector"
            )
