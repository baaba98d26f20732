"""detectron2's ResNet, laid out as torchvision's so that ImageNet weights fit it."""

import re

from detectron2.modeling.backbone.resnet import BasicBlock, BasicStem, BottleneckBlock, ResNet
from torch import nn

from scenemill.featurize.detector.modeling.trunk import Trunk
from scenemill.featurize.detector.settings import Architecture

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


class ResNetTrunk(ResNet, Trunk):
    """It takes the ImageNet weights of torchvision and of timm."""

    def early_parts(self) -> list[nn.Module]:
        return [self.stem, self.res2]

    def own_name(self, stored: str) -> str | None:
        for pattern, replacement in _RENAMES:
            stored = re.sub(pattern, replacement, stored)
        return None if stored.startswith("fc.") else stored


def build_resnet(architecture: Architecture) -> ResNetTrunk:
    """With random weights, and norms that learn."""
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
            **options,
        )
        stages.append(stage)
        channels = wide
    stem = BasicStem(out_channels=architecture.width)
    return ResNetTrunk(stem, stages, out_features=["res2", "res3", "res4", "res5"])
