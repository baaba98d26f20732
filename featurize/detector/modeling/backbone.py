"""The trunk that an architecture names, with random weights or with ImageNet's."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from scenemill.featurize.detector.modeling.folding import freeze_norms
from scenemill.featurize.detector.modeling.resnet import build_resnet
from scenemill.featurize.detector.modeling.trunk import Trunk
from scenemill.featurize.detector.settings import Architecture
from scenemill.io.paths import local
from scenemill.schema.errors import InputError


def build_trunk(architecture: Architecture) -> Trunk:
    """With random weights, and norms that learn."""
    return build_resnet(architecture)


def pretrained_trunk(architecture: Architecture, weights: Path) -> Trunk:
    """From safetensors. Its batch norms and its early parts are frozen."""
    trunk = freeze_norms(build_trunk(architecture))
    state = {
        own: tensor
        for name, tensor in read_tensors(weights).items()
        if (own := trunk.own_name(name)) and not name.endswith("num_batches_tracked")
    }
    if misfit := first_misfit(trunk, state):
        raise InputError(f"{weights}: not ImageNet weights for detector.architecture: {misfit}")
    trunk.load_state_dict(state)
    for part in trunk.early_parts():
        part.requires_grad_(False)
    return trunk


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Nothing is unpickled, so a `.pth` file is refused."""
    try:
        return load_file(local(path))
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: not readable as safetensors ({error})") from error


def first_misfit(model: nn.Module, state: Mapping[str, Tensor]) -> str | None:
    """Why the model cannot take these weights, if it cannot."""
    expected = model.state_dict()
    for name, tensor in expected.items():
        if name not in state:
            return f"it lacks {name}"
        if state[name].shape != tensor.shape:
            return f"{name} has the shape {list(state[name].shape)}, not {list(tensor.shape)}"
    return next(
        (f"there is no place for its {name}" for name in state if name not in expected), None
    )
