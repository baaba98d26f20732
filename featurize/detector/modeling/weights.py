"""Saving a detector's weights, and loading them for extraction."""

from copy import deepcopy
from pathlib import Path

from safetensors.torch import save

from scenemill.featurize.detector.folder import (
    SETTINGS,
    WEIGHTS,
    read_architecture,
    read_vocabulary,
)
from scenemill.featurize.detector.modeling.backbone import build_trunk, first_misfit, read_tensors
from scenemill.featurize.detector.modeling.caffe import BottomUpDetector
from scenemill.featurize.detector.modeling.folding import freeze_norms
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.settings import Architecture
from scenemill.io.files import write_json
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.tables import VOCABULARY
from scenemill.store.weights import write_weights


def build_detector(architecture: Architecture, vocabulary: Vocabulary) -> Detector:
    """With random weights, and norms that learn."""
    if architecture.caffe:
        return BottomUpDetector(architecture, vocabulary)
    return Detector(architecture, vocabulary, build_trunk(architecture))


def save_detector(detector: Detector, folder: Path) -> None:
    """Writes the vocabulary, and the weights with their norms frozen."""
    frozen = freeze_norms(deepcopy(detector)).cpu()
    state = {name: tensor.contiguous() for name, tensor in frozen.state_dict().items()}
    write_weights(folder / WEIGHTS, save(state, {"vocabulary": detector.vocabulary.digest}))
    write_json(folder / VOCABULARY, detector.vocabulary)


def load_detector(folder: Path) -> Detector:
    """On the CPU, in evaluation mode."""
    architecture = read_architecture(folder)
    detector = build_detector(architecture, read_vocabulary(folder))
    state = read_tensors(folder / WEIGHTS)
    if misfit := first_misfit(freeze_norms(detector), state):
        raise InputError(f"{folder / WEIGHTS}: does not fit the {SETTINGS} beside it: {misfit}")
    detector.load_state_dict(state)
    return detector.eval()
