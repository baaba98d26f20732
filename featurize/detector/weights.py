"""Saving a detector's weights, and loading them for extraction."""

from copy import deepcopy
from pathlib import Path

from detectron2.layers import FrozenBatchNorm2d
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from scenemill.featurize.detector.folder import WEIGHTS, read_architecture
from scenemill.featurize.detector.model import Detector
from scenemill.featurize.detector.resnet import build_resnet
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.files import read_json, replacing, write_json
from scenemill.store.tables import VOCABULARY


def save_detector(detector: Detector, folder: Path) -> None:
    """Writes the vocabulary, and the weights with their norms frozen."""
    frozen = FrozenBatchNorm2d.convert_frozen_batchnorm(deepcopy(detector)).cpu()
    state = {
        name: tensor.contiguous()
        for name, tensor in frozen.state_dict().items()
        if not name.endswith("num_batches_tracked")
    }
    with replacing(folder / WEIGHTS) as temporary:
        temporary.write_bytes(save(state, {"vocabulary": detector.vocabulary.digest}))
    write_json(folder / VOCABULARY, detector.vocabulary)


def load_detector(folder: Path) -> Detector:
    """On the CPU, in evaluation mode."""
    architecture = read_architecture(folder)
    vocabulary = read_json(folder / VOCABULARY, Vocabulary)
    detector = Detector(architecture, vocabulary, build_resnet(architecture))
    try:
        with safe_open(folder / WEIGHTS, "pt") as file:
            digest = (file.metadata() or {}).get("vocabulary")
        detector.load_state_dict(load_file(folder / WEIGHTS))
    except (SafetensorError, RuntimeError) as error:
        message = "damaged, or not of the settings and vocabulary beside it"
        raise InputError(f"{folder / WEIGHTS}: {message}") from error
    if digest != vocabulary.digest:
        raise InputError(f"{folder / VOCABULARY}: not the vocabulary that the weights learned")
    return detector.eval()
