"""Where the bottom-up detector, which was trained in Caffe, differs from our R101-C4."""

import torch
from detectron2.modeling.backbone.resnet import BasicStem
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import roi_pool

from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.modeling.resnet import build_resnet
from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.vocabulary import Vocabulary

MEAN = (122.7717, 115.9465, 102.9801)  # as RGB; loading reverses the first layer's BGR
_STRIDE = 16
_REGIONS_AT_ONCE = {"cpu": 8}  # their activations stay in the cache
_GPU_REGIONS_AT_ONCE = 1200  # 1 GB for each activation in 16 bits


class BottomUpDetector(Detector):
    """With random weights. It takes RGB, and its columns follow the vocabulary as ours do."""

    def __init__(self, architecture: Architecture, vocabulary: Vocabulary) -> None:
        resnet = build_resnet(architecture)
        resnet.stem.__class__ = CaffeStem
        for first, *_ in resnet.stages:
            first.conv1.stride, first.conv2.stride = first.conv2.stride, (1, 1)
        super().__init__(architecture, vocabulary, resnet)
        resnet.res5[0].conv1.stride = resnet.res5[0].shortcut.stride = (1, 1)
        self.box_head = DilatedHead(resnet.res5, architecture.pooled_size)
        head, hidden = self.rpn.head, 8 * architecture.width
        head.conv = type(head.conv)(2 * hidden, hidden, 3, padding=1, activation=nn.ReLU())
        head.objectness_logits = nn.Conv2d(hidden, head.objectness_logits.out_channels, 1)
        head.anchor_deltas = nn.Conv2d(hidden, head.anchor_deltas.out_channels, 1)
        self.mean, self.deviation = torch.tensor(MEAN), torch.ones(3)
        anchors = self.rpn.anchors.cell_anchors  # the published file has its own
        anchors.register_buffer("0", anchors.get_buffer("0"), persistent=True)


class CaffeStem(BasicStem):
    """Pools without padding, and rounds the size up."""

    def forward(self, pixels: Tensor) -> Tensor:
        return functional.max_pool2d(self.conv1(pixels).relu_(), 3, 2, ceil_mode=True)


class DilatedHead(nn.Module):
    """RoIPool, then the ResNet's last stage with dilation in place of its stride."""

    def __init__(self, stage: nn.Sequential, side: int) -> None:
        super().__init__()
        self.stage, self.side = stage, side

    def forward(self, maps: list[Tensor], regions: Tensor) -> Tensor:
        """Regions (N, R, 4) -> features (N * R, D)."""
        dtype, exact = maps[0].dtype, maps[0].float().contiguous()
        owners = torch.arange(len(regions), device=regions.device)[:, None, None]
        rois = torch.cat([owners.expand(-1, regions.shape[1], 1), regions], -1).flatten(0, 1)
        features = []
        for part in rois.split(_REGIONS_AT_ONCE.get(rois.device.type, _GPU_REGIONS_AT_ONCE)):
            pooled = roi_pool(exact, part, self.side, 1 / _STRIDE).to(dtype)
            hidden = self.stage(_interleaved_grids(pooled))
            features.append(hidden.mean((2, 3)).float().unflatten(0, (-1, 4)).mean(1))
        return torch.cat(features)


def _interleaved_grids(pooled: Tensor) -> Tensor:
    """(M, C, S, S) -> (4 M, C, S / 2, S / 2), with channels last.

    With a dilation of 2, cells of unlike parity never meet. So the four grids of even and odd rows
    and columns can go through plain convolutions, which are faster, and give the same numbers.
    """
    split = pooled.unflatten(2, (-1, 2)).unflatten(4, (-1, 2))
    return split.permute(0, 3, 5, 2, 4, 1).flatten(0, 2).contiguous().permute(0, 3, 1, 2)
