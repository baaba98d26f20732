"""Faster R-CNN with an attribute head, made of detectron2's modules."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling import FPN, Backbone, ResNet
from detectron2.modeling.backbone.fpn import LastLevelMaxPool
from detectron2.modeling.poolers import ROIPooler
from detectron2.modeling.roi_heads import FastRCNNConvFCHead
from detectron2.structures import Boxes
from torch import Tensor, nn

from scenemill.featurize.detector.heads import AttributeHead, BoxRegressor
from scenemill.featurize.detector.proposals import ProposalNetwork
from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.vocabulary import NULL, Vocabulary

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
_LARGEST_STRIDE = 32


def padded_shape(pixels: np.ndarray) -> tuple[int, int]:
    """An image's height and width, rounded up to what the network can take."""
    height, width = (side + -side % _LARGEST_STRIDE for side in pixels.shape[:2])
    return height, width


class Images(NamedTuple):
    """A batch. Each image lies in the top left corner, and the mean colour fills the rest."""

    pixels: Tensor  # (N, H, W, 3) uint8 RGB
    sizes: Tensor  # (N, 2) float32 width and height before padding

    @classmethod
    def stack(cls, images: Sequence[np.ndarray]) -> Self:
        """Pads (height, width, 3) arrays to one shape."""
        height, width = np.max([padded_shape(image) for image in images], axis=0)
        pixels = np.empty((len(images), height, width, 3), np.uint8)
        pixels[:] = np.tile(np.round(IMAGENET_MEAN).astype(np.uint8), (width, 1))
        for padded, image in zip(pixels, images, strict=True):
            padded[: image.shape[0], : image.shape[1]] = image
        sizes = torch.tensor([image.shape[1::-1] for image in images], dtype=torch.float32)
        return cls(torch.from_numpy(pixels), sizes)

    def to(self, device: torch.device) -> Self:
        """The same batch on a device."""
        return type(self)(*(tensor.to(device, non_blocking=True) for tensor in self))


class Detector(nn.Module):
    """The classifier has a column for each class of the vocabulary; NULL's is the background."""

    backbone: Backbone
    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: Architecture, vocabulary: Vocabulary, resnet: ResNet) -> None:
        super().__init__()
        self.architecture = architecture
        self.vocabulary = vocabulary
        self.background = vocabulary.classes.columns[NULL]
        layout = {"c4": _c4, "fpn": _fpn}[architecture.layout]
        self.backbone, self.pooler, self.box_head, self.feature_size = layout(architecture, resnet)
        shapes = list(self.backbone.output_shape().values())
        strides = [shape.stride for shape in shapes]
        self.rpn = ProposalNetwork(shapes[0].channels, strides, architecture.anchor_sizes)
        classes = len(vocabulary.classes)
        self.classifier = nn.Linear(self.feature_size, classes)
        nn.init.normal_(self.classifier.weight, std=0.01)
        nn.init.zeros_(self.classifier.bias)
        self.regressor = BoxRegressor(self.feature_size, classes)
        self.attribute_head = AttributeHead(
            self.feature_size, classes, len(vocabulary.attributes), 4 * architecture.width
        )
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN), persistent=False)
        self.register_buffer("deviation", torch.tensor(IMAGENET_DEVIATION), persistent=False)

    def place(self, device: torch.device) -> Self:
        """Moves to a device, with channels last, in which convolutions are fastest."""
        return self.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def feature_maps(self, images: Images) -> list[Tensor]:
        """(N, C, H / stride, W / stride) for each level."""
        normalized = images.pixels.float().sub_(self.mean).div_(self.deviation)
        return list(self.backbone(normalized.permute(0, 3, 1, 2)).values())

    def region_features(self, maps: list[Tensor], regions: Tensor) -> Tensor:
        """(N, R, 4) -> float32 (N, R, feature_size)."""
        pooled = self.pooler(maps[: len(self.pooler.level_poolers)], list(map(Boxes, regions)))
        return self.box_head(pooled).float().unflatten(0, regions.shape[:2])


def _c4(architecture: Architecture, resnet: ResNet) -> tuple[nn.Module, ROIPooler, nn.Module, int]:
    backbone = ResNet(resnet.stem, resnet.stages[:3], out_features=["res4"])
    pooler = ROIPooler(2 * architecture.pooled_size, (1 / 16,), 0, "ROIAlignV2")
    head = nn.Sequential(resnet.res5, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return backbone, pooler, head, resnet.output_shape()["res5"].channels


def _fpn(architecture: Architecture, resnet: ResNet) -> tuple[nn.Module, ROIPooler, nn.Module, int]:
    channels, size, side = 4 * architecture.width, 16 * architecture.width, architecture.pooled_size
    backbone = FPN(resnet, list(resnet.output_shape()), channels, top_block=LastLevelMaxPool())
    pooler = ROIPooler(side, (1 / 4, 1 / 8, 1 / 16, 1 / 32), 0, "ROIAlignV2")
    pooled = ShapeSpec(channels=channels, height=side, width=side)
    return backbone, pooler, FastRCNNConvFCHead(pooled, conv_dims=[], fc_dims=[size, size]), size
