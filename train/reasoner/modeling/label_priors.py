"""Concepts tied to the detector's own labels, so that they mean something before any training."""

import numpy as np
import torch
from torch import Tensor, nn

from scenemill.store.examples import Column, Programs
from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.modeling.placement import PlacementTies
from scenemill.train.reasoner.modeling.tensors import piece_length, slices, upload
from scenemill.train.reasoner.scenes import SceneBatch

FLOOR = 0.01
EVEN = 0.1
"""The probability of a label that speaks neither for its concept nor against it."""


def strength(probabilities: Tensor) -> Tensor:
    """Probabilities on the scale of scores, where adding is conjunction."""
    return ((probabilities + FLOOR) / EVEN).log()


class LabelTies(nn.Module):
    """Adds `scale * strength(p) + offset` to a score; p is what the concept's labels hold."""

    membership: Tensor
    tied: Tensor
    own_columns: Tensor
    own_shares: Tensor
    broad: Tensor
    kinds: Tensor

    def __init__(self, table: ConceptTable) -> None:
        super().__init__()
        count = len(table.concepts)
        membership = np.zeros((count, len(table.labels)), np.float32)
        broad = np.unique([kind for concept in table.concepts for kind in concept.hypernyms])
        kinds = np.zeros((len(broad), count), np.float32)  # which concepts each hypernym covers
        widest = max(1, *(len(concept.columns) for concept in table.concepts))
        own_columns = np.zeros((count, widest), np.int64)
        own_shares = np.zeros((count, widest), np.float32)  # zero on padding
        for index, concept in enumerate(table.concepts):
            own_columns[index, : len(concept.columns)] = concept.columns
            own_shares[index, : len(concept.columns)] = 1
            for column, share in concept.kin:
                membership[index, column] = share
            membership[index, list(concept.columns)] = 1
            kinds[np.searchsorted(broad, concept.hypernyms), index] = 1
        buffers = {
            "membership": membership,
            "tied": membership.any(1),
            "own_columns": own_columns,
            "own_shares": own_shares,
            "broad": broad.astype(np.int64),
            "kinds": kinds,
        }
        for name, array in buffers.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)
        self.scales = nn.Parameter(torch.ones(len(OPERATIONS), 2))  # plain and negated
        self.offsets = nn.Parameter(torch.zeros(len(OPERATIONS), 2))
        self.placement = PlacementTies(table)
        self.expected = nn.Parameter(torch.zeros(count, len(broad)))  # `wearing`, and `clothing`
        self.fitting = nn.Parameter(torch.tensor([6.0, -3.0]))

    def probabilities(self, programs: Programs, scenes: SceneBatch) -> Tensor:
        """(steps, boxes): how much of each box's labels stands for each step's concept."""
        grid = np.zeros((len(programs), programs.lengths.max()), np.int64)
        places = programs.owners * grid.shape[1] + programs.positions
        grid.flat[places] = programs.steps[:, Column.CONCEPT]
        concepts = upload(grid, scenes.device)
        length = piece_length(scenes.width * self.membership.shape[1], scenes.device)
        found = [
            self.membership[concepts[part]] @ scenes.take(part).vectors.mT
            for part in slices(len(grid), length)
        ]
        return torch.cat(found).flatten(0, 1).index_select(0, upload(places, scenes.device))

    def of_uses(
        self, operations: Tensor, concepts: Tensor, negated: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The scale and the offset of each use of a concept; zeros for one without labels."""
        tied = self.tied[concepts]
        scales = self.scales[operations, negated] * (1 - 2 * negated)
        return scales * tied, self.offsets[operations, negated] * tied

    def own_labels(self, vectors: Tensor, concepts: Tensor | slice = slice(None)) -> Tensor:
        """(..., K, most labels of a concept) from scene vectors (..., labels), padded with 0."""
        places = self.own_columns[concepts]
        own = vectors.index_select(-1, places.flatten()).unflatten(-1, places.shape)
        return own * self.own_shares[concepts]

    def of_answers(self, operation: int, vectors: Tensor, concepts: Tensor) -> Tensor:
        """(..., K) from scene vectors (..., labels). Kin do not count: a dog is a `dog`."""
        strengths = strength(self.own_labels(vectors, concepts).sum(-1))
        return self.scales[operation, 0] * strengths + self.offsets[operation, 0]

    def of_subjects(self, subjects: Tensor) -> Tensor:
        """(n, concepts), from `subjects_of`.

        "Which animal is by the man?" is answered with a kind of animal, not `animal` or `man`.
        """
        by_select, by_input = (self.expected.index_select(0, subjects[:, side]) for side in (0, 2))
        asked = self.fitting[0] * (subjects[:, :1] == self.broad)
        fit = (asked + by_select + by_input) @ self.kinds
        return fit + self.fitting[1] * torch.zeros_like(fit).scatter_(1, subjects[:, :2], 1)
