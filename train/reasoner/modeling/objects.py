"""The mapping network that embeds each object, for a category."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from scenemill.train.reasoner.modeling.tensors import dense, piece_length, slices, unit, upload
from scenemill.train.reasoner.scenes import BOX_FEATURES, SceneBatch
from scenemill.train.reasoner.settings import ReasonerSettings


def spread(boxes: Tensor) -> Tensor:
    """Box features centred, and widened to about the range of a layer's other inputs."""
    return (boxes - 0.5) * 4


class Mlp(nn.Module):
    """Its result is added to its input and starts small, so the labels' vectors show through."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
        with torch.no_grad():
            self.last.weight.mul_(0.1)
            self.last.bias.mul_(0.1)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = dense(inputs, self.first.weight, self.first.bias).relu()
        return dense(hidden, self.last.weight, self.last.bias)


class ObjectMapping(nn.Module):
    """A category's gate, the labels' vectors, a shared MLP with the box, the category's MLP."""

    def __init__(self, categories: int, settings: ReasonerSettings, input_size: int) -> None:
        super().__init__()
        size, hidden = settings.embedding_size, settings.hidden_size
        self.gates = nn.Parameter(torch.zeros(categories, input_size))
        self.labels = nn.Parameter(torch.randn(size, input_size) / input_size**0.5)
        self.shared = Mlp(size + BOX_FEATURES, hidden, size)
        self.own = nn.ModuleList(Mlp(size, hidden // 4, size) for _ in range(categories))

    def forward(self, scenes: SceneBatch, categories: np.ndarray) -> Tensor:
        """(n, boxes, size) unit embeddings. Each (scene, category) is computed once."""
        keys = categories.astype(np.int64) * len(scenes.held.box_offsets) + scenes.rows
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        # The categories with the most scenes go first, so that the rare ones lie together.
        order = np.argsort(-np.bincount(categories[firsts])[categories[firsts]], stable=True)
        firsts, places = firsts[order], order.argsort()[places]
        scenes, categories = scenes.take(firsts), categories[firsts]
        runs = np.split(np.arange(len(firsts)), np.flatnonzero(np.diff(categories)) + 1)
        parts = []
        for rows, objects in self._projected(scenes, categories, runs):
            boxes = spread(scenes.take(rows).boxes)
            objects = objects + self.shared(torch.cat([objects, boxes], -1))
            parts.append(unit(objects + self._own(objects, categories[rows])))
        return torch.cat(parts).index_select(0, upload(places, scenes.device))

    def _projected(
        self, scenes: SceneBatch, categories: np.ndarray, runs: list[np.ndarray]
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Piece by piece, some rows and their gated vectors times the labels' vectors."""
        gates, (size, inputs) = self.gates.sigmoid(), self.labels.shape
        length = piece_length(scenes.width * inputs, scenes.device)
        common = [run for run in runs if len(run) * scenes.width > 2 * size]
        for run in common:
            # Gating the weights costs less than gating many objects, and needs no input gradient.
            gated = self.labels * gates[int(categories[run[0]])]
            for part in slices(len(run), length):
                yield run[part], dense(scenes.take(run[part]).vectors, gated)
        rare = np.arange(sum(map(len, common)), len(categories))
        for part in slices(len(rare), length):
            rows = rare[part]
            own = gates.index_select(0, upload(categories[rows], scenes.device))
            yield rows, dense(scenes.take(rows).vectors * own[:, None], self.labels)

    def _own(self, objects: Tensor, categories: np.ndarray) -> Tensor:
        present, places = np.unique(categories, return_inverse=True)
        networks = [self.own[category] for category in present.tolist()]
        if len(networks) == 1:
            return networks[0](objects)
        # Two batched products, in place of two small ones for each of many rare categories.
        index = upload(places, objects.device)
        first, first_bias, last, last_bias = (
            torch.stack(alike).index_select(0, index)
            for alike in zip(*(network.parameters() for network in networks), strict=True)
        )
        hidden = torch.baddbmm(first_bias[:, None], objects, first.mT).relu()
        return torch.baddbmm(last_bias[:, None], hidden, last.mT)
