"""Relations tied to where two boxes lie, so that they too mean something before any training."""

import torch
from torch import Tensor, nn

from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.modeling.pairs import overlaps

_SHARPNESS = 8
_DIRECTIONS = {
    "left": (2, 0),
    "right": (-2, 0),
    **dict.fromkeys(("above", "over", "atop", "top"), (0, 2)),
    **dict.fromkeys(("below", "under", "underneath", "beneath"), (0, -2)),
    "behind": (0, 1),
    "front": (0, -1),
}
"""For a word of a relation, how far the object tends to lie right of the subject, and below it."""
_TOUCHING = (0.0, 0.0, -2.0, 0.5, 0.5)


def placements(boxes: Tensor) -> Tensor:
    """(n, subjects, objects, 5): right of, below, the distance, and each box's covered share."""
    centres = (boxes[..., :2] + boxes[..., 2:4]) / 2
    offsets = centres[:, None] - centres[:, :, None]
    distances = torch.linalg.vector_norm(offsets, dim=-1, keepdim=True)
    return torch.cat([(_SHARPNESS * offsets).tanh(), distances, overlaps(boxes)[..., 2::3]], -1)


class PlacementTies(nn.Module):
    """Weights on `placements`: some that all relations share, and some for each."""

    def __init__(self, table: ConceptTable) -> None:
        super().__init__()
        own = torch.zeros(len(table.concepts), len(_TOUCHING))
        for index, concept in enumerate(table.concepts):
            if concept.term.kind == "relation":
                for word in filter(_DIRECTIONS.__contains__, concept.term.word.split()):
                    own[index, :2] = torch.tensor(_DIRECTIONS[word])
        self.own, self.shared = nn.Parameter(own), nn.Parameter(torch.tensor(_TOUCHING))

    def forward(self, placed: Tensor, concepts: Tensor) -> Tensor:
        """(n, K, pairs) scores, from placements (n, pairs, 5) and relations (n, K) or (1, K)."""
        weights = self.own.index_select(0, concepts.flatten()) + self.shared
        return weights.unflatten(0, concepts.shape) @ placed.mT
