"""Concepts tied to the detector's own labels, so that they mean something before any training."""

import numpy as np
import torch
from torch import Tensor, nn

from scenemill.schema.program import POSITIONS
from scenemill.store.examples import Programs
from scenemill.train.reasoner.concepts import ConceptTable
from scenemill.train.reasoner.encoding import OPERATIONS

FLOOR = 0.01
EVEN = 0.1
"""The probability of a label that speaks neither for its concept nor against it."""
_OPEN_GATE = 4.0


def strength(probabilities: Tensor) -> Tensor:
    """Probabilities on the scale of scores, where adding is conjunction."""
    return ((probabilities + FLOOR) / EVEN).log()


class LabelTies(nn.Module):
    """Adds `scale * strength(p) + offset` to a score; p is what the concept's labels hold."""

    columns: Tensor
    membership: Tensor
    tied: Tensor

    def __init__(self, table: ConceptTable) -> None:
        super().__init__()
        membership = torch.zeros(len(table.concepts), len(table.labels))
        for row, concept in zip(membership.numpy(), table.concepts, strict=True):
            labels = {concept.column, *concept.hyponym_columns} - {-1}
            row[list(labels)] = 1
        columns = torch.tensor([concept.column for concept in table.concepts])
        self.register_buffer("membership", membership, persistent=False)
        self.register_buffer("tied", membership.amax(1), persistent=False)
        self.register_buffer("columns", columns, persistent=False)
        self.scales = nn.Parameter(torch.ones(len(OPERATIONS), 2))  # plain and negated
        self.offsets = nn.Parameter(torch.zeros(len(OPERATIONS), 2))

    def of_steps(
        self, programs: Programs, vectors: Tensor, codes: tuple[Tensor, Tensor, Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each step's p (steps, boxes), hyponyms included, and its scale and offset (steps,)."""
        operations, concepts, negated = codes
        places = np.stack([programs.owners, programs.positions])
        owners, positions = torch.as_tensor(places, device=vectors.device)
        grid = concepts.new_zeros(len(programs), programs.lengths.max())
        grid[owners, positions] = concepts
        probabilities = (self.membership[grid] @ vectors.mT)[owners, positions]
        tied = self.tied[concepts]
        scales = self.scales[operations, negated] * (1 - 2 * negated)
        return probabilities, scales * tied, self.offsets[operations, negated] * tied

    def of_answers(self, operation: int, pooled: Tensor) -> Tensor:
        """(steps, concepts) from pooled scene vectors. Hyponyms do not count: a dog is a `dog`."""
        strengths = strength(pooled).index_select(1, self.columns.clamp_min(0))
        scores = self.scales[operation, 0] * strengths + self.offsets[operation, 0]
        return scores * (self.columns >= 0)


def tied_gates(table: ConceptTable) -> Tensor:
    """(categories, labels) logits, open to a category's own labels; half open if it has none."""
    gates = torch.zeros(len(table.categories), len(table.labels))
    for row, category, members in zip(gates, table.categories, table.members, strict=True):
        columns = [table.concepts[member].column for member in members]
        columns = [column for column in columns if column >= 0]
        if columns or category in POSITIONS:
            row[:] = -_OPEN_GATE
            row[columns] = _OPEN_GATE
    return gates
