"""Faster R-CNN with an attribute head, made of detectron2's modules."""

from collections.abc import Callable
from typing import Self

import torch
from detectron2.modeling import FPN, Backbone
from detectron2.modeling.backbone.fpn import LastLevelMaxPool
from torch import Tensor, nn

from scenemill.featurize.detector.images import IMAGENET_DEVIATION, IMAGENET_MEAN, Images
from scenemill.featurize.detector.modeling.predictors import AttributeHead, BoxRegressor
from scenemill.featurize.detector.modeling.resnet import ResNetTrunk
from scenemill.featurize.detector.modeling.roi_heads import PyramidHead, ResNetHead
from scenemill.featurize.detector.modeling.rpn import ProposalNetwork
from scenemill.featurize.detector.modeling.trunk import Trunk
from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.vocabulary import NULL, Vocabulary

_Parts = tuple[Backbone, nn.Module]  # what makes the maps, and what makes a region's feature


class Detector(nn.Module):
    """The classifier has a column for each class of the vocabulary; NULL's is the background."""

    backbone: Backbone
    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: Architecture, vocabulary: Vocabulary, trunk: Trunk) -> None:
        super().__init__()
        self.architecture = architecture
        self.vocabulary = vocabulary
        self.background = vocabulary.classes.names.index(NULL)
        layout: Callable[..., _Parts] = _c4 if architecture.layout == "c4" else _fpn
        self.backbone, self.box_head = layout(architecture, trunk)
        shapes = list(self.backbone.output_shape().values())
        strides = [shape.stride for shape in shapes]
        self.rpn = ProposalNetwork(shapes[0].channels, strides, architecture.anchor_sizes)
        classes, features = len(vocabulary.classes), architecture.feature_size
        self.classifier = nn.Linear(features, classes)
        nn.init.normal_(self.classifier.weight, std=0.01)
        nn.init.zeros_(self.classifier.bias)
        self.regressor = BoxRegressor(features, classes)
        self.attribute_head = AttributeHead(
            features, classes, len(vocabulary.attributes), 4 * architecture.width
        )
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN), persistent=False)
        self.register_buffer("deviation", torch.tensor(IMAGENET_DEVIATION), persistent=False)

    @property
    def trunk(self) -> Trunk:
        """The backbone, less a pyramid."""
        return getattr(self.backbone, "bottom_up", self.backbone)

    def place(self, device: torch.device, dtype: torch.dtype = torch.float32) -> Self:
        """Moves to a device, with channels last, in which convolutions are fastest.

        Only the heavy layers take `dtype`. Boxes and probabilities are always float32.
        """
        heavy = nn.ModuleList([self.backbone, self.rpn.head, self.box_head])
        exact = nn.ModuleList()
        if dtype == torch.bfloat16:  # much of the error that it would bring arises early
            exact += self.trunk.early_parts()
            exact[-1].register_forward_hook(lambda _part, _inputs, maps: maps.to(dtype))
        unrounded = exact.state_dict()
        heavy.to(dtype)
        exact.load_state_dict(unrounded, assign=True)
        return self.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def feature_maps(self, images: Images) -> list[Tensor]:
        """(N, C, H / stride, W / stride) for each level."""
        # Along whole rows, which a CPU vectorizes; along three colours it does not.
        rows, width = images.pixels.flatten(2).to(torch.float32, copy=True), images.pixels.shape[2]
        rows.sub_(self.mean.repeat(width)).div_(self.deviation.repeat(width))
        normalized = rows.view(images.pixels.shape)
        normalized = normalized.to(next(self.trunk.early_parts()[0].parameters()).dtype)
        return list(self.backbone(normalized.permute(0, 3, 1, 2)).values())

    def region_features(self, maps: list[Tensor], regions: Tensor) -> Tensor:
        """(N, R, 4) -> float32 (N, R, feature_size)."""
        return self.box_head(maps, regions).float().unflatten(0, regions.shape[:2])


def _c4(architecture: Architecture, resnet: ResNetTrunk) -> _Parts:
    backbone = ResNetTrunk(resnet.stem, resnet.stages[:3], out_features=["res4"])
    return backbone, ResNetHead(resnet.res5, architecture.pooled_size)


def _fpn(architecture: Architecture, trunk: Trunk) -> _Parts:
    channels = 4 * architecture.width
    backbone = FPN(trunk, list(trunk.output_shape()), channels, top_block=LastLevelMaxPool())
    return backbone, PyramidHead(channels, architecture.pooled_size, architecture.feature_size)
