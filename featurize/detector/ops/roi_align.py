"""RoIAlign for a whole batch and every level of a pyramid, as one weighted look-up.

A bin is a weighted sum of a few cells of a feature map. With channels last a cell is one row of a
table, so `embedding_bag` pools in the maps' own precision, with no loop over images or levels.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from scenemill.featurize.detector.ops.boxes import area

_CANONICAL_SIDE, _CANONICAL_LEVEL = 224, 2  # a region of this side is pooled at stride 16


class RoiAlign(NamedTuple):
    """For the P x P bins of M regions, the T cells that each is made of, (M, P, P, T)."""

    cells: Tensor
    weights: Tensor

    def pool(self, table: Tensor) -> Tensor:
        """Cells (all, C) -> regions (M, C, P, P), with channels last."""
        cells, weights = self.cells.flatten(0, 2), self.weights.flatten(0, 2).to(table.dtype)
        pooled = functional.embedding_bag(cells, table, mode="sum", per_sample_weights=weights)
        return pooled.unflatten(0, self.cells.shape[:3]).permute(0, 3, 1, 2)


def cell_table(maps: list[Tensor]) -> Tensor:
    """Maps (N, C, H, W) -> a row for each cell, image after image and level after level."""
    levels = [level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps]
    return (torch.cat(levels, 1) if len(levels) > 1 else levels[0]).flatten(0, 1)


def plan_roi_align(
    maps: list[Tensor], stride: int, regions: Tensor, side: int, samples: int
) -> RoiAlign:
    """For regions (N, R, 4) inside their images, with `samples` points along a bin's side.

    The first map has `stride`, and each further one half the size.
    """
    shapes = [(level.shape[3], level.shape[2]) for level in maps]
    sizes = [width * height for width, height in shapes]
    layout = torch.tensor([(*shape, sum(sizes[:index])) for index, shape in enumerate(shapes)])
    levels = torch.log2(area(regions).sqrt() / _CANONICAL_SIDE + 1e-8) + _CANONICAL_LEVEL
    levels = levels.nan_to_num().floor().clamp(0, len(maps) - 1).long()
    widths, heights, starts = layout.to(regions.device, non_blocking=True)[levels].unbind(-1)
    starts = starts + sum(sizes) * torch.arange(len(regions), device=regions.device)[:, None]
    corners = (regions.nan_to_num() / (stride * 2**levels)[..., None] - 0.5).flatten(0, 1)
    columns, across = _along_axis(corners[:, 0::2], widths.reshape(-1, 1), side, samples)
    rows, down = _along_axis(corners[:, 1::2], heights.reshape(-1, 1), side, samples)
    rows = rows * widths.reshape(-1, 1, 1) + starts.view(-1, 1, 1)
    cells = rows[:, :, None, :, None] + columns[:, None, :, None, :]
    weights = down[:, :, None, :, None] * across[:, None, :, None, :]
    return RoiAlign(cells.flatten(3), weights.flatten(3))


def _along_axis(ends: Tensor, lengths: Tensor, side: int, samples: int) -> tuple[Tensor, Tensor]:
    """The two cells round each point, and their weights; both (M, side, 2 * samples)."""
    shares = (torch.arange(side * samples, device=ends.device) + 0.5) / (side * samples)
    points = torch.lerp(ends[:, :1], ends[:, 1:], shares).clamp(min=0).minimum(lengths - 1)
    before = points.long()
    cells = torch.stack([before, (before + 1).minimum(lengths - 1)], -1)
    weights = torch.stack([before + 1 - points, points - before], -1) / samples
    return cells.view(len(ends), side, -1), weights.view(len(ends), side, -1)
