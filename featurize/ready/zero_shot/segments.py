"""Boxes round patches of like cells: the sky, a shirt, a wall, and all else that DETR lacks."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from scenemill.featurize.detector.ops.boxes import take

SEED_GRIDS = (2, 4, 6)  # k-means runs with the square of each as its k
_ROUNDS = 8
_MOST_SEGMENTS = 150


class Segments(NamedTuple):
    """The R largest segments of each image. One of no cells is padding."""

    boxes: Tensor  # (N, R, 4) corners, as shares of the image's sides
    areas: Tensor  # (N, R) each segment's share of the image


def find_segments(embeddings: Tensor) -> Segments:
    """Clusters the cells (N, G, G, D) at several scales, and boxes each connected part."""
    count, cells = embeddings.shape[:2]
    maps = functional.normalize(_blur(embeddings.permute(0, 3, 1, 2)), dim=1)
    clusters = torch.stack([_k_means(maps, grid) for grid in SEED_GRIDS], 1)
    owners = connected_components(clusters.view(-1, cells, cells)).flatten(1)
    steps = torch.arange(cells, device=owners.device)
    corners = torch.cartesian_prod(steps, steps).flip(1).expand(len(owners), -1, -1)
    index = owners[..., None].expand_as(corners)
    starts = corners.scatter_reduce(1, index, corners, "amin")
    ends = corners.scatter_reduce(1, index, corners, "amax") + 1
    sizes = torch.zeros_like(owners).scatter_add_(1, owners, torch.ones_like(owners))
    boxes, sizes = torch.cat([starts, ends], -1).view(count, -1, 4), sizes.view(count, -1)
    largest = sizes.argsort(dim=1, descending=True, stable=True)[:, :_MOST_SEGMENTS]
    return Segments(take(boxes, largest) / cells, take(sizes, largest) / cells**2)


def connected_components(labels: Tensor) -> Tensor:
    """For each cell of (N, H, W) grids, the first cell that it reaches through its own label."""
    across, down = labels[:, :, 1:] == labels[:, :, :-1], labels[:, 1:] == labels[:, :-1]
    owners = torch.arange(labels[0].numel(), device=labels.device).view_as(labels[0])
    owners = owners.repeat(len(labels), 1, 1)
    while True:
        before = owners.clone()
        for _ in range(_ROUNDS):  # between checks, each of which waits for a GPU
            for joined, first, second in (
                (across, owners[:, :, :-1], owners[:, :, 1:]),
                (down, owners[:, :-1], owners[:, 1:]),
            ):
                first.copy_(torch.where(joined, first.minimum(second), first))
                second.copy_(torch.where(joined, first.minimum(second), second))
            owners = owners.flatten(1).gather(1, owners.flatten(1)).view_as(owners)
        if torch.equal(before, owners):
            return owners


def _blur(maps: Tensor) -> Tensor:
    """A 3 x 3 binomial filter, which is two 2 x 2 means."""
    padded = functional.pad(maps, (1, 1, 1, 1), mode="replicate")
    return functional.avg_pool2d(functional.avg_pool2d(padded, 2, 1), 2, 1)


def _k_means(maps: Tensor, grid: int) -> Tensor:
    """Each cell's cluster (N, G * G), by cosine. The seeds are a grid, so nothing is random."""
    cells = maps.flatten(2).mT
    centres = functional.adaptive_avg_pool2d(maps, grid).flatten(2).mT
    for _ in range(_ROUNDS):
        nearest = (cells @ functional.normalize(centres, dim=-1).mT).argmax(-1)
        members = nearest[:, None] == torch.arange(grid**2, device=maps.device)[:, None]
        centres = members.to(cells.dtype) @ cells
    return nearest
