"""The ResNet that a training starts from."""

from pathlib import Path

import huggingface_hub
from detectron2.modeling import ResNet
from huggingface_hub.utils import disable_progress_bars, logging

from scenemill.featurize.detector.resnet import build_resnet, pretrained_resnet
from scenemill.schema.errors import InputError
from scenemill.train.detector.settings import DetectorTraining


def initial_resnet(settings: DetectorTraining) -> ResNet:
    """With ImageNet weights, or else with random ones and norms that learn."""
    if not settings.pretrained_file and not settings.pretrained:
        return build_resnet(settings.architecture, norm="BN")
    weights = settings.pretrained_file or _download(settings.pretrained)
    return pretrained_resnet(settings.architecture, weights)


def _download(name: str) -> Path:
    disable_progress_bars()
    logging.set_verbosity_error()
    try:
        return Path(huggingface_hub.hf_hub_download(name, "model.safetensors"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"detector.pretrained: could not get {name}/model.safetensors from the Hugging Face "
            f"hub ({type(error).__name__}); check the name, or set detector.pretrained_file"
        ) from error
