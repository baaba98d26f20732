"""What CCO learns about whole operations: the weights of steps, and the scale of comparisons."""

import torch
from torch import Tensor, nn

from scenemill.schema.program import Operation
from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.modeling.concept_embeddings import TEMPERATURE

MOST_WEIGHT = 1.4


def step_weights(logits: Tensor) -> Tensor:
    """How much a step's own scores count in its merge."""
    return MOST_WEIGHT * logits.sigmoid()


class Likeness(nn.Module):
    """Turns the cosine of two embeddings into a score, for each operation and category."""

    def __init__(self, table: ConceptTable) -> None:
        super().__init__()
        thresholds = torch.full((len(OPERATIONS), len(table.categories)), 0.6)
        # Two unrelated embeddings already have a cosine of 0.71 with their mean.
        thresholds[OPERATIONS.index(Operation.SAME)] = 0.9
        self.thresholds = nn.Parameter(thresholds)
        self.log_scales = nn.Parameter(torch.zeros_like(thresholds))

    def forward(self, operation: Operation, categories: Tensor, cosines: Tensor) -> Tensor:
        """`categories` broadcasts against `cosines`."""
        code = OPERATIONS.index(operation)
        scales = self.log_scales[code][categories].exp() / TEMPERATURE
        return scales * (cosines - self.thresholds[code][categories])
