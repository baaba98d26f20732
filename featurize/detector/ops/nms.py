"""Greedy non-maximum suppression of many lists of boxes at once.

torchvision's takes one list a call, and makes the host wait for a GPU each time. This works
through all lists together, a block of boxes at a time, and stops when each has enough.
"""

import torch
from torch import Tensor

from scenemill.featurize.detector.ops.boxes import iou, take

_OVERLAPS_AT_ONCE = {"cpu": 1 << 18, "cuda": 1 << 25}  # what fits a cache; what fills a GPU
_SMALLEST_BLOCK, _LARGEST_BLOCK = 16, 1024
_ROUNDS_BETWEEN_CHECKS = 4


def batched_nms(boxes: Tensor, usable: Tensor, threshold: float, count: int) -> Tensor:
    """Of boxes (G, K, 4), best first, and their mask (G, K): the first `count` to survive."""
    count = min(count, boxes.shape[1])
    block = _OVERLAPS_AT_ONCE[boxes.device.type] // (len(boxes) * count)
    block = max(_SMALLEST_BLOCK, min(block, 2 * count, _LARGEST_BLOCK))
    kept, most = torch.zeros_like(usable), 0
    for start in range(0, boxes.shape[1], block):
        own, alive = boxes[:, start : start + block], usable[:, start : start + block]
        if most:
            places, found = first_true(kept[:, :start], min(most, count))
            winners = take(boxes, places).where(found[..., None], 0)
            alive = alive & (iou(winners[:, :, None], own[:, None]).amax(1) <= threshold)
        kept[:, start : start + block] = _among_themselves(own, alive, threshold)
        fewest, most = torch.stack(kept.sum(1).aminmax()).tolist()
        if fewest >= count:
            break
    return kept & (kept.cumsum(1) <= count)


def first_true(mask: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The places of each row's first `count` true values, and which of those places hold one."""
    found, places = mask.byte().sort(dim=1, descending=True, stable=True)
    return places[:, :count], found[:, :count].bool()


def _among_themselves(boxes: Tensor, alive: Tensor, threshold: float) -> Tensor:
    """A box stays if no better one that stays overlaps it. Each round settles one more, or many."""
    beats = (iou(boxes[:, :, None], boxes[:, None]) > threshold).float().triu_(1)
    kept = alive
    while True:
        for _ in range(_ROUNDS_BETWEEN_CHECKS):
            before, kept = kept, alive & ((kept[:, None].float() @ beats)[:, 0] == 0)
        if torch.equal(before, kept):
            return kept
