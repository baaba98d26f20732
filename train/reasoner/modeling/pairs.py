"""The mapping network that embeds each pair of objects, for a type of relation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from scenemill.train.reasoner.modeling.objects import spread
from scenemill.train.reasoner.modeling.tensors import (
    EPSILON,
    dense,
    piece_length,
    slices,
    upload,
)
from scenemill.train.reasoner.scenes import BOX_FEATURES, SceneBatch
from scenemill.train.reasoner.settings import ReasonerSettings

OVERLAP_FEATURES = 6


class PairMapping(nn.Module):
    """A pair's embedding is `unit(hidden) @ outputs[type]`. It is used, but never built.

    The hidden layer sees both objects, their boxes and their overlap, and in a gold scene which
    of `relations` join them.
    """

    def __init__(self, types: int, relations: int, settings: ReasonerSettings) -> None:
        super().__init__()
        size, hidden = settings.embedding_size, settings.pair_size
        self.halves = nn.Linear(size + BOX_FEATURES, 2 * hidden)
        self.overlap = nn.Linear(OVERLAP_FEATURES, hidden, bias=False)
        self.edges = nn.Parameter(torch.zeros(relations, hidden))
        self.outputs = nn.Parameter((torch.randn(hidden, size) / size**0.5).repeat(types, 1, 1))

    def dot(self, objects: Tensor, scenes: SceneBatch, types: Tensor, concepts: Tensor) -> Tensor:
        """(n, K, subjects, objects): each pair's embedding times each of concepts (n, K, size)."""
        folded = _by_type(concepts, self.outputs.mT, types)
        pieces = zip(self._hidden(objects, scenes), folded.split(self._length(scenes)), strict=True)
        dots, lengths = zip(*(_RectifiedDots.apply(*piece) for piece in pieces), strict=True)
        scaled = torch.cat(dots) * _inverse(torch.cat(lengths))[:, None]
        return scaled.unflatten(2, (scenes.width, scenes.width))

    def pool(self, objects: Tensor, scenes: SceneBatch, types: Tensor, weights: Tensor) -> Tensor:
        """(n, size): the sum of the embeddings under `weights` (n, subjects, objects)."""
        split = weights.flatten(1).split(self._length(scenes))
        pieces = zip(map(torch.relu, self._hidden(objects, scenes)), split, strict=True)
        sums = [(own * _inverse(hidden.norm(dim=-1)))[:, None] @ hidden for hidden, own in pieces]
        return _by_type(torch.cat(sums), self.outputs, types)[:, 0]

    def _length(self, scenes: SceneBatch) -> int:
        """The layer is passed over many times, so its pieces are smaller than others."""
        return piece_length(3 * scenes.width**2 * self.overlap.out_features, scenes.device)

    def _hidden(self, objects: Tensor, scenes: SceneBatch) -> Iterator[Tensor]:
        """Pieces of (n, pairs, pair_size), before the ReLU, from two halves for each object."""
        inputs = torch.cat([objects, spread(scenes.boxes)], -1)
        halves = dense(inputs, self.halves.weight, self.halves.bias)
        length, shares = self._length(scenes), overlaps(scenes.boxes)
        weight = self.overlap.weight.T.contiguous()  # so thin a product is much faster this way up
        for part, own in zip(slices(len(objects), length), halves.split(length), strict=True):
            subjects, others = own.chunk(2, -1)
            hidden = (shares[part] @ weight).add_(subjects[:, :, None]).add_(others[:, None])
            if len(self.edges):
                hidden = self._with_edges(hidden, scenes.take(part).edges)
            yield hidden.flatten(1, 2)

    def _with_edges(self, hidden: Tensor, edges: np.ndarray) -> Tensor:
        questions, subjects, relations, others = edges.T
        pairs = np.ravel_multi_index((questions, subjects, others), hidden.shape[:3])
        places, kinds = upload(np.stack([pairs, relations]), hidden.device)
        joined = hidden.flatten(0, 2).index_add(0, places, self.edges.index_select(0, kinds))
        return joined.view_as(hidden)


class _RectifiedDots(torch.autograd.Function):
    """`vectors @ relu(layer).mT`, and the lengths of `relu(layer)`. It overwrites `layer`.

    Autograd would make four more tensors of the layer's size, which is most of a relate's cost.
    """

    @staticmethod
    def forward(context: Any, layer: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor]:
        hidden = layer.detach().relu_()
        lengths = torch.linalg.vector_norm(hidden, dim=-1)
        context.save_for_backward(hidden, vectors, lengths)
        return vectors @ hidden.mT, lengths

    @staticmethod
    def backward(context: Any, of_dots: Tensor, of_lengths: Tensor) -> tuple[Tensor, Tensor]:
        hidden, vectors, lengths = context.saved_tensors
        gradient = hidden * (of_lengths / lengths.clamp_min(EPSILON)).unsqueeze(-1)
        if vectors.shape[1] == 1:
            gradient.addcmul_(of_dots.mT, vectors)
        else:
            gradient.baddbmm_(of_dots.mT, vectors)
        torch.ops.aten.threshold_backward(gradient, hidden, 0, grad_input=gradient)
        return gradient, of_dots @ hidden


def overlaps(boxes: Tensor) -> Tensor:
    """(scenes, boxes, boxes, 6): the shares of each box's width, height and area in the other."""
    sides = boxes.mT.contiguous()  # with the boxes innermost, the products below are vectorised
    starts, ends, extents = sides[:, :2, :, None], sides[:, 2:4, :, None], sides[:, 4:6, :, None]
    shares = (ends.minimum(ends.mT) - starts.maximum(starts.mT)).clamp_min(0) / (extents + EPSILON)
    shares = torch.cat([shares, shares[:, :1] * shares[:, 1:]], 1)
    return torch.cat([shares, shares.mT], 1).permute(0, 2, 3, 1).contiguous()


def _inverse(lengths: Tensor) -> Tensor:
    return (lengths.square() + EPSILON).rsqrt()


def _by_type(rows: Tensor, matrices: Tensor, types: Tensor) -> Tensor:
    """Rows (n, K, a) times the matrix (a, b) of their type. With few types, all are tried."""
    products = torch.einsum("nka,tab->ntkb", rows, matrices)
    return products.take_along_dim(types[:, None, None, None], 1)[:, 0]
