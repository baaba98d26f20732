"""What extraction asks of a detector, whether it was trained here or came ready."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from scenemill.featurize.detector.settings import BoxSelection, SceneSettings
from scenemill.schema.errors import InputError
from scenemill.schema.image import Scaling, SourceImage
from scenemill.schema.vocabulary import Vocabulary

if TYPE_CHECKING:  # torch takes seconds to import, so bad input is refused without it
    import torch
    from torch import Tensor

    from scenemill.featurize.detector.images import Images


class Detections(NamedTuple):
    """K boxes for each of N images, of which the first `counts` are kept."""

    boxes: "Tensor"  # (N, K, 4), in the pixels of the batch
    scores: "Tensor"  # (N, K)
    classes: "Tensor"  # (N, K), the class that each box and score are for
    distributions: "Tensor"  # (N, K, classes + attributes)
    features: "Tensor"  # (N, K, feature_size)
    counts: "Tensor"  # (N,)


class Predictor(Protocol):
    """A detector loaded on a device. Both methods raise FloatingPointError on an overflow."""

    @property
    def scaling(self) -> Scaling:
        """The size at which it takes images."""

    def detect(self, images: "Images", selection: BoxSelection) -> Detections:
        """Finds and labels boxes, best first."""

    def describe(self, images: "Images", boxes: "Tensor", counts: "Tensor") -> Detections:
        """Labels the given boxes (N, K, 4). Each scores as its likeliest class."""


class DetectorSpec(Protocol):
    """A detector on disk. It is pickled to workers, and `str` names it in messages."""

    @property
    def vocabulary(self) -> Vocabulary:
        """The labels of its columns."""

    @property
    def feature_size(self) -> int:
        """How many numbers a region's feature has."""

    @property
    def digest(self) -> str:
        """A hash of all that decides what it extracts."""

    @property
    def keeps_features(self) -> bool:
        """Whether its symbolic scenes keep their features, unless the settings say."""

    def trained_on(self, checksums: Mapping[str, str]) -> set[str]:
        """Of images given as SHA-256 by id, those on whose annotations it may have trained."""

    def check(self, selection: BoxSelection) -> None:
        """Raises InputError if it cannot run here, or cannot select boxes in this way."""

    def load(self, device: "torch.device", dtype: "torch.dtype") -> Predictor:
        """Builds the model, with its heavy layers in `dtype`."""


def vector_size(detector: DetectorSpec, settings: SceneSettings) -> int:
    """The length of the scene vectors that it extracts. Raises InputError if it cannot."""
    if settings.kind == "gold":
        raise InputError("kind: a detector gives symbolic or visual scenes, not gold ones")
    detector.check(settings)
    if settings.kind == "visual":
        return detector.feature_size
    return len(detector.vocabulary.classes) + len(detector.vocabulary.attributes)


def keeps_features(detector: DetectorSpec, settings: SceneSettings) -> bool:
    """Whether features are stored beside the vectors. Visual vectors are features already."""
    wanted = detector.keeps_features if settings.keep_features is None else settings.keep_features
    return wanted and settings.kind == "symbolic"


def source_images(
    detector: DetectorSpec, checksums: Mapping[str, str], boxes: Mapping[str, str]
) -> list[SourceImage]:
    """What a store records of images, from the hashes of their bytes and of their given boxes."""
    seen = detector.trained_on(checksums)
    return [SourceImage(k, value, boxes.get(k, ""), k in seen) for k, value in checksums.items()]


def require_proposals(detector: DetectorSpec, selection: BoxSelection, proposals: int) -> None:
    """Raises InputError if more boxes are asked for than the detector has to choose from."""
    if selection.min_boxes > proposals:
        raise InputError(
            f"{detector}: min_boxes is {selection.min_boxes}, "
            f"but this detector makes only {proposals} proposals"
        )
