"""From feature maps and regions (N, R, 4) to one feature for each region (N * R, D)."""

import torch
from detectron2.modeling.backbone.resnet import BottleneckBlock
from torch import Tensor, nn
from torch.nn import functional

from scenemill.featurize.detector.modeling.folding import folded
from scenemill.featurize.detector.ops.roi_align import RoiAlign, cell_table, plan_roi_align

_CPU_REGIONS_AT_ONCE = 32  # their activations stay in the cache


class ResNetHead(nn.Module):
    """C4: the ResNet's last stage runs on each region, and halves its grid."""

    def __init__(self, stage: nn.Sequential, pooled_size: int) -> None:
        super().__init__()
        self.stage = stage
        self.side = 2 * pooled_size

    def forward(self, maps: list[Tensor], regions: Tensor) -> Tensor:
        table, taps = cell_table(maps), plan_roi_align(maps, 16, regions, self.side, samples=1)
        first, *rest = self.stage
        if not isinstance(first, BottleneckBlock) or isinstance(first.conv1.norm, nn.BatchNorm2d):
            return self.stage(taps.pool(table)).mean((2, 3))
        # Pooling and a 1x1 convolution are both linear, so they can swap. The stage's first two
        # then run once on the map, not on every region, which saves a quarter of its work.
        narrow, wide = (
            functional.linear(table, weight.flatten(1), bias)
            for weight, bias in (folded(first.conv1), folded(first.shortcut))
        )
        whole = table.is_cuda or torch.is_grad_enabled()
        size, features = len(taps.cells) if whole else _CPU_REGIONS_AT_ONCE, []
        for cells, weights in zip(taps.cells.split(size), taps.weights.split(size), strict=True):
            hidden = first.conv3(first.conv2(RoiAlign(cells, weights).pool(narrow).relu()).relu_())
            hidden = hidden.add_(
                RoiAlign(cells[:, ::2, ::2], weights[:, ::2, ::2]).pool(wide)
            ).relu_()
            for block in rest:
                hidden = block(hidden)
            features.append(hidden.mean((2, 3)))
        return torch.cat(features)


class PyramidHead(nn.Module):
    """FPN: each region is pooled from the level that suits its size, for two linear layers."""

    def __init__(self, channels: int, pooled_size: int, features: int) -> None:
        super().__init__()
        self.side = pooled_size
        self.first = nn.Linear(pooled_size**2 * channels, features)
        self.second = nn.Linear(features, features)
        for layer in (self.first, self.second):
            nn.init.kaiming_uniform_(layer.weight, a=1)
            nn.init.zeros_(layer.bias)

    def forward(self, maps: list[Tensor], regions: Tensor) -> Tensor:
        maps = maps[:-1]  # the last level is only for proposals
        pooled = plan_roi_align(maps, 4, regions, self.side, samples=2).pool(cell_table(maps))
        return self.second(self.first(pooled.permute(0, 2, 3, 1).flatten(1)).relu_()).relu_()
