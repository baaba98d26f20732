"""Geometry on batches of boxes, which are (..., 4) corners."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:  # zero-shot runs without detectron2
    from detectron2.modeling.box_regression import Box2BoxTransform


def area(boxes: Tensor) -> Tensor:
    """(..., 4) -> (...)."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of boxes that broadcast together; 0 for two empty ones."""
    width, height = (
        torch.minimum(first[..., axis + 2], second[..., axis + 2])
        .sub_(torch.maximum(first[..., axis], second[..., axis]))
        .clamp_(min=0)
        for axis in (0, 1)
    )
    shared = width.mul_(height)
    return shared / (area(first) + area(second)).sub_(shared).clamp_(min=1e-9)


def decode(transform: "Box2BoxTransform", deltas: Tensor, boxes: Tensor, sizes: Tensor) -> Tensor:
    """Moves boxes by deltas (N, ..., 4), and clips them to the (N, 2) widths and heights."""
    moved = transform.apply_deltas(deltas.reshape(-1, 4), boxes.expand_as(deltas).reshape(-1, 4))
    limits = sizes.repeat(1, 2)[:, None]
    return moved.view(len(sizes), -1, 4).clamp(min=0).minimum(limits).view(deltas.shape)


def encode(transform: "Box2BoxTransform", boxes: Tensor, wanted: Tensor) -> Tensor:
    """The deltas that move boxes to `wanted`. detectron2's own check would wait for the GPU."""
    sides, wanted_sides = boxes[..., 2:] - boxes[..., :2], wanted[..., 2:] - wanted[..., :2]
    shift = (wanted[..., :2] - boxes[..., :2] + (wanted_sides - sides) / 2) / sides
    shift_weight, _, growth_weight, _ = transform.weights
    return torch.cat([shift_weight * shift, growth_weight * (wanted_sides / sides).log()], -1)


def take(rows: Tensor, indexes: Tensor) -> Tensor:
    """Each image's own rows: (N, R, ...) and (N, K) -> (N, K, ...)."""
    return rows[torch.arange(len(rows), device=rows.device)[:, None], indexes]
