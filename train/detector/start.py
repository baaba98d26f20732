"""The detector that a fine-tuning starts from. It is found and checked without torch."""

from scenemill.featurize.detector.folder import TrainedDetector
from scenemill.featurize.detector.settings import Architecture
from scenemill.featurize.ready.bottom_up import spec
from scenemill.featurize.ready.folder import open_detector, ready_settings
from scenemill.featurize.ready.labels import BOTTOM_UP_LISTS
from scenemill.schema.errors import InputError
from scenemill.train.detector.settings import DetectorTraining

Start = TrainedDetector | spec.BottomUp

_FREE = ("shorter_side", "longer_side", "proposals")  # no weight depends on these


def open_start(settings: DetectorTraining) -> Start:
    """The detector that `start_from` names. Raises InputError."""
    assert settings.start_from is not None
    ready = ready_settings(settings.start_from)
    if ready and not settings.start_vocabulary:
        raise InputError(
            "to fine-tune bottom-up, set detector.start_vocabulary (`init --start-vocabulary`) "
            f"to a folder with {BOTTOM_UP_LISTS}"
        )
    start = open_detector(settings.start_from, settings.start_vocabulary)
    if not isinstance(start, Start):
        raise InputError(
            f"{settings.start_from}: {start} is no Faster R-CNN, so it cannot be tuned"
        )
    return start


def start_architecture(start: Start) -> Architecture:
    """The architecture that it has."""
    return start.architecture if isinstance(start, TrainedDetector) else spec.ARCHITECTURE


def with_start(settings: DetectorTraining) -> tuple[DetectorTraining, Start | None]:
    """The settings with the start's architecture, and the start, if they name one.

    Sizes of images and the number of proposals may be set apart from the start's. Raises
    InputError if any other part of the architecture is.
    """
    if not settings.start_from:
        return settings, None
    start, default = open_start(settings), Architecture()
    own = dict(start_architecture(start))
    for name, value in settings.architecture:
        if value not in (own[name], getattr(default, name)):
            if name not in _FREE:
                cause = f"is {value}, but {settings.start_from} has {own[name]}; leave it out"
                raise InputError(f"detector.architecture.{name} {cause}")
            own[name] = value
    architecture = Architecture.checked(own, "detector.architecture")
    return settings.model_copy(update={"architecture": architecture}), start
