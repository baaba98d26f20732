"""The mapping networks: an embedding of each object for a category, and of each pair."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from scenemill.train.reasoner.concepts import RELATION_CATEGORIES, ConceptTable
from scenemill.train.reasoner.scenes import BOX_FEATURES
from scenemill.train.reasoner.settings import ReasonerSettings

EPSILON = 1e-6
OVERLAP_FEATURES = 6


def unit(vectors: Tensor) -> Tensor:
    """Scaled to length 1. Zero stays zero, with a finite gradient."""
    return vectors * (vectors.square().sum(-1, keepdim=True) + EPSILON).rsqrt()


def spread(boxes: Tensor) -> Tensor:
    """Box features centred, and widened to about the range of a layer's other inputs."""
    return (boxes - 0.5) * 4


class ObjectMapping(nn.Module):
    """A category's gate, the labels' vectors, a shared MLP with the box, the category's MLP."""

    def __init__(self, table: ConceptTable, settings: ReasonerSettings, input_size: int) -> None:
        super().__init__()
        size, hidden = settings.embedding_size, settings.hidden_size
        self.gates = nn.Parameter(torch.zeros(len(table.categories), input_size))
        self.labels = nn.Parameter(torch.randn(input_size, size) / input_size**0.5)
        self.shared = _mlp(size + BOX_FEATURES, hidden, size)
        self.own = nn.ModuleList(_mlp(size, hidden // 4, size) for _ in table.categories)

    def forward(self, vectors: Tensor, boxes: Tensor, categories: np.ndarray) -> Tensor:
        """(scenes, boxes, size) unit embeddings, for scenes that are sorted by their category."""
        present, counts = (found.tolist() for found in np.unique(categories, return_counts=True))
        # Gating the weights costs less than gating every object, and needs no input gradient.
        gated = self.gates[present].sigmoid()[:, :, None] * self.labels
        parts = zip(vectors.split(counts), gated.unbind(), strict=True)
        objects = torch.cat([part @ weights for part, weights in parts])
        objects = objects + self.shared(torch.cat([objects, spread(boxes)], -1))
        own = zip(present, objects.split(counts), strict=True)
        return unit(objects + torch.cat([self.own[category](part) for category, part in own]))


class Pairs(NamedTuple):
    """The unit embeddings `hidden @ output * scale` of (subject, object) pairs, never built."""

    hidden: Tensor  # (steps, boxes, boxes, pair_size)
    output: Tensor  # (steps, pair_size, size)
    scale: Tensor  # (steps, boxes, boxes)

    def dot(self, concepts: Tensor) -> Tensor:
        """(steps, boxes, boxes): each embedding times its step's concept (steps, size)."""
        folded = self.output @ concepts[:, :, None]
        return (self.hidden.flatten(1, 2) @ folded).view_as(self.scale) * self.scale

    def pool(self, weights: Tensor) -> Tensor:
        """(steps, size): the sum of the embeddings under `weights` (steps, boxes, boxes)."""
        pooled = (weights * self.scale).flatten(1)[:, None] @ self.hidden.flatten(1, 2)
        return (pooled @ self.output)[:, 0]


class PairMapping(nn.Module):
    """Two objects, their boxes and their overlap, through an MLP that ends by relation type."""

    def __init__(self, table: ConceptTable, settings: ReasonerSettings) -> None:
        super().__init__()
        size, hidden = settings.embedding_size, settings.pair_size
        self.first_type = min(map(table.categories.index, RELATION_CATEGORIES.values()))
        self.halves = nn.Linear(size + BOX_FEATURES, 2 * hidden)
        self.overlap = nn.Linear(OVERLAP_FEATURES, hidden, bias=False)
        outputs = torch.randn(len(RELATION_CATEGORIES), hidden, size) / hidden**0.5
        self.outputs = nn.Parameter(outputs)

    def forward(self, objects: Tensor, boxes: Tensor, categories: Tensor) -> Pairs:
        """The first layer is a sum of a subject's half and an object's, each computed once."""
        subjects, others = self.halves(torch.cat([objects, spread(boxes)], -1)).chunk(2, -1)
        hidden = self.overlap(overlaps(boxes)) + subjects[:, :, None] + others[:, None]
        hidden = hidden.relu()
        types = categories - self.first_type
        grams = (self.outputs @ self.outputs.mT).index_select(0, types)
        flat = hidden.flatten(1, 2)
        squares = ((flat @ grams) * flat).sum(-1).view(hidden.shape[:3])
        scale = (squares.clamp_min(0) + EPSILON).rsqrt()
        return Pairs(hidden, self.outputs.index_select(0, types), scale)


def overlaps(boxes: Tensor) -> Tensor:
    """(scenes, boxes, boxes, 6): the shares of each box's width, height and area in the other."""
    starts, ends, extents = boxes[..., :2], boxes[..., 2:4], boxes[..., 4:6]
    shared = ends[:, :, None].minimum(ends[:, None]) - starts[:, :, None].maximum(starts[:, None])
    shares = shared.clamp_min(0) / (extents[:, :, None] + EPSILON)
    shares = torch.cat([shares, shares[..., :1] * shares[..., 1:]], -1)
    return torch.cat([shares, shares.transpose(1, 2)], -1)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Its result is added to its input and starts small, so the labels' vectors show through."""
    last = nn.Linear(hidden, outputs)
    with torch.no_grad():
        last.weight.mul_(0.1)
        last.bias.mul_(0.1)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), last)
