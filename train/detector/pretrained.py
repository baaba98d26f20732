"""The ResNet that a training starts from."""

from pathlib import Path

import huggingface_hub
from detectron2.modeling import ResNet
from huggingface_hub.utils import disable_progress_bars, logging

from scenemill.featurize.detector.folding import fold_while_training
from scenemill.featurize.detector.resnet import build_resnet, pretrained_resnet
from scenemill.schema.errors import InputError
from scenemill.train.detector.settings import DetectorTraining


def initial_resnet(settings: DetectorTraining) -> ResNet:
    """With ImageNet weights, or else with random ones and norms that learn."""
    if (weights := fetch_weights(settings)) is None:
        return build_resnet(settings.architecture, norm="BN")
    return fold_while_training(pretrained_resnet(settings.architecture, weights))


def fetch_weights(settings: DetectorTraining) -> Path | None:
    """The file of ImageNet weights that a training starts from, if any.

    One from the hub is downloaded into the hub's cache (HF_HOME), where offline nodes find it.
    """
    if settings.pretrained_file or not settings.pretrained:
        return settings.pretrained_file
    name = settings.pretrained
    disable_progress_bars()
    logging.set_verbosity_error()
    try:
        return Path(huggingface_hub.hf_hub_download(name, "model.safetensors"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"detector.pretrained: could not get {name}/model.safetensors from the Hugging Face "
            f"hub ({type(error).__name__}); check the name, or set detector.pretrained_file"
        ) from error
