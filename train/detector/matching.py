"""Which anchors and regions stand for which object, and which of them a step learns from.

Whole batches are matched and sampled at once, in tensors of fixed shape, so a GPU never waits.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from scenemill.featurize.detector.ops.boxes import iou

_MOST_OVERLAPS = 1 << 26  # held in memory at once


class Matches(NamedTuple):
    """For each of an image's boxes, (N, A). One that is neither kind is ignored."""

    objects: Tensor  # the object that it overlaps most
    foreground: Tensor
    background: Tensor


class Sample(NamedTuple):
    """The boxes drawn from each image, (N, S), with the foreground first."""

    indexes: Tensor
    foreground: Tensor
    valid: Tensor  # false where an image ran out of boxes


def match_anchors(anchors: Tensor, objects: Tensor) -> Matches:
    """(A, 4) with (N, G, 4). Each object also takes its best anchors, however poor they are."""
    images = max(1, _MOST_OVERLAPS // (len(anchors) * objects.shape[1]))
    parts = []
    for chunk in objects.split(images):
        overlaps = iou(chunk[:, :, None], anchors)
        best, matched = overlaps.max(1)
        peaks = overlaps.amax(2, keepdim=True)
        foreground = (best >= 0.7) | (overlaps == peaks.where(peaks > 0, -1)).any(1)
        parts.append((matched, foreground, (best < 0.3) & ~foreground))
    return Matches(*map(torch.cat, zip(*parts, strict=True)))


def match_regions(regions: Tensor, valid: Tensor, objects: Tensor) -> Matches:
    """(N, R, 4) and their mask (N, R) with (N, G, 4)."""
    best, matched = iou(objects[:, :, None], regions[:, None]).max(1)
    return Matches(matched, valid & (best >= 0.5), valid & (best < 0.5))


def sample(matches: Matches, count: int, most_foreground: int) -> Sample:
    """Draws foreground up to its limit, then background up to `count` in all."""
    noise = torch.rand(matches.objects.shape, device=matches.objects.device)
    keys, drawn = noise.where(matches.foreground, -1).topk(min(most_foreground, noise.shape[1]))
    # Drawn foreground ranks in [2, 3), background in [0, 1), and the rest at -1.
    bonus = (keys + 3) * (keys >= 0)
    ranks = noise.where(matches.background, -1).scatter_add(1, drawn, bonus)
    ranks, indexes = ranks.topk(min(count, noise.shape[1]))
    return Sample(indexes, ranks >= 2, ranks >= 0)
