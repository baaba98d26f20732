"""The region proposal network, on padded batches."""

import warnings
from typing import NamedTuple

import torch
from detectron2.modeling.anchor_generator import DefaultAnchorGenerator
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.proposal_generator import StandardRPNHead
from detectron2.structures import Boxes
from torch import Tensor, nn

from scenemill.featurize.detector.ops.boxes import area, decode, take
from scenemill.featurize.detector.ops.nms import batched_nms, first_true
from scenemill.featurize.detector.settings import MOST_CANDIDATES

ASPECT_RATIOS = (0.5, 1.0, 2.0)
NMS_THRESHOLD = 0.7
_CANDIDATES_PER_PROPOSAL = 20

# detectron2 calls torch.meshgrid in a way that is deprecated, and harmless.
warnings.filterwarnings("ignore", "torch.meshgrid", UserWarning)


class AnchorScores(NamedTuple):
    """The network's output for all A anchors, level after level."""

    anchors: Tensor  # (A, 4)
    logits: Tensor  # (N, A)
    deltas: Tensor  # (N, A, 4)
    per_level: list[int]


class Proposals(NamedTuple):
    """R regions for each image, best first. An image that has fewer is padded."""

    boxes: Tensor  # (N, R, 4)
    valid: Tensor  # (N, R) bool


class ProposalNetwork(nn.Module):
    """One feature map takes every anchor size; a pyramid takes one on each level."""

    def __init__(self, channels: int, strides: list[int], anchor_sizes: tuple[int, ...]) -> None:
        super().__init__()
        sizes = [[size] for size in anchor_sizes] if len(strides) > 1 else [list(anchor_sizes)]
        self.anchors = DefaultAnchorGenerator(
            sizes=sizes, aspect_ratios=[ASPECT_RATIOS], strides=strides, offset=0.0
        )
        self.head = StandardRPNHead(in_channels=channels, num_anchors=self.anchors.num_anchors[0])
        self.transform = Box2BoxTransform(weights=(1.0, 1.0, 1.0, 1.0))

    def forward(self, maps: list[Tensor]) -> AnchorScores:
        anchors = self.anchors(maps)
        logits, deltas = (
            torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in output], 1).float()
            for output in self.head(maps)
        )
        per_level = [len(level) for level in anchors]
        return AnchorScores(
            Boxes.cat(anchors).tensor, logits, deltas.unflatten(1, (-1, 4)), per_level
        )

    @torch.no_grad()
    def propose(self, scored: AnchorScores, sizes: Tensor, count: int) -> Proposals:
        """The best `count` boxes after NMS within each level. Only the candidates are decoded."""
        indexes, levels = _candidates(scored, count)
        order = scored.logits.gather(1, indexes).argsort(dim=1, descending=True, stable=True)
        indexes = indexes.gather(1, order)
        boxes = decode(self.transform, take(scored.deltas, indexes), scored.anchors[indexes], sizes)
        apart = boxes + (levels[order] * sizes[:, :1])[..., None]  # so that no two levels overlap
        places, valid = first_true(batched_nms(apart, area(boxes) > 0, NMS_THRESHOLD, count), count)
        return Proposals(take(boxes, places).where(valid[..., None], 0), valid)


def _candidates(scored: AnchorScores, count: int) -> tuple[Tensor, Tensor]:
    """The best anchors of each level (N, K), and their levels (K,)."""
    quota = min(_CANDIDATES_PER_PROPOSAL * count, MOST_CANDIDATES) // len(scored.per_level)
    indexes, levels, start = [], [], 0
    for level, logits in enumerate(scored.logits.split(scored.per_level, 1)):
        best = logits.topk(min(quota, logits.shape[1])).indices
        indexes.append(best + start)
        levels.append(torch.full_like(best[0], level))
        start += logits.shape[1]
    return torch.cat(indexes, 1), torch.cat(levels)
