"""detectron2's ResNet, laid out as torchvision's so that ImageNet weights fit it."""

import re
from pathlib import Path

from detectron2.modeling.backbone.resnet import BasicBlock, BasicStem, BottleneckBlock, ResNet
from safetensors import SafetensorError
from safetensors.torch import load_file

from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.errors import InputError

_BLOCKS = {
    10: (1, 1, 1, 1),
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}
_RENAMES = (
    (r"^(conv1|bn1)", r"stem.\1"),
    (r"^layer(\d)", lambda match: f"res{int(match[1]) + 1}"),
    (r"bn(\d)", r"conv\1.norm"),
    (r"downsample\.0", "shortcut"),
    (r"downsample\.1", "shortcut.norm"),
)


def build_resnet(architecture: Architecture, norm: str = "FrozenBN") -> ResNet:
    """With random weights. `norm` is detectron2's name: "BN" learns, "FrozenBN" does not."""
    stages, channels = [], architecture.width
    for index, blocks in enumerate(_BLOCKS[architecture.depth]):
        narrow = architecture.width << index
        block, wide, options = BasicBlock, narrow, {}
        if architecture.depth >= 50:
            # With the stride in the 1x1 convolution, torchvision's weights load but are wrong.
            options = {"bottleneck_channels": narrow, "stride_in_1x1": False}
            block, wide = BottleneckBlock, 4 * narrow
        stage = ResNet.make_stage(
            block,
            blocks,
            in_channels=channels,
            out_channels=wide,
            stride_per_block=[2 if index else 1] + [1] * (blocks - 1),
            norm=norm,
            **options,
        )
        stages.append(stage)
        channels = wide
    stem = BasicStem(out_channels=architecture.width, norm=norm)
    return ResNet(stem, stages, out_features=["res2", "res3", "res4", "res5"])


def pretrained_resnet(architecture: Architecture, weights: Path) -> ResNet:
    """From a torchvision or timm ResNet in safetensors. Its norms, stem and res2 are frozen."""
    try:
        stored = load_file(weights)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{weights}: not readable as safetensors ({error})") from error
    state = {
        _rename(name): tensor
        for name, tensor in stored.items()
        if not name.startswith("fc.") and not name.endswith("num_batches_tracked")
    }
    resnet = build_resnet(architecture)
    expected = {(name, tensor.shape) for name, tensor in resnet.state_dict().items()}
    if misfits := expected ^ {(name, tensor.shape) for name, tensor in state.items()}:
        raise InputError(
            f"{weights}: not the weights of a ResNet-{architecture.depth} of width "
            f"{architecture.width}; {min(misfits)[0]} is the first that does not fit"
        )
    resnet.load_state_dict(state)
    return resnet.freeze(2)


def _rename(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name
