"""The concepts' embeddings, and their calibration: a magnitude for each concept and operation."""

import torch
from torch import Tensor, nn

from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.modeling.tensors import unit
from scenemill.train.reasoner.settings import ReasonerSettings

TEMPERATURE = 0.25


class Concepts(nn.Module):
    """A direction for each concept, which all operations share, and what scales and shifts it."""

    length: Tensor

    def __init__(self, table: ConceptTable, settings: ReasonerSettings) -> None:
        super().__init__()
        self.mode = settings.concepts
        self.vectors = nn.Parameter(torch.zeros(len(table.concepts), settings.embedding_size))
        self.register_buffer("length", torch.ones(()))  # of the vectors at the start, on average
        if self.mode == "calibrated":
            self.log_magnitudes = nn.Parameter(torch.zeros(len(OPERATIONS), len(table.concepts)))
            self.biases = nn.Parameter(torch.zeros(len(OPERATIONS), len(table.concepts)))
            # What all concepts of an operation share, plain and negated, reaches the rare ones.
            self.log_scales = nn.Parameter(torch.zeros(len(OPERATIONS), 2))
            self.offsets = nn.Parameter(torch.zeros(len(OPERATIONS), 2))

    def forward(
        self, operations: Tensor, concepts: Tensor, negated: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each use of a concept, the vector and the bias of `sim(e) = e @ vector + bias`."""
        vectors = self.vectors.index_select(0, concepts)
        if self.mode != "unscaled":
            vectors = vectors / self.length if self.mode == "unnormalised" else unit(vectors)
        factors = (1 - 2 * negated).to(vectors.dtype) / TEMPERATURE
        if self.mode != "calibrated":
            return vectors * factors[:, None], torch.zeros_like(factors)
        logs = self.log_magnitudes[operations, concepts] + self.log_scales[operations, negated]
        biases = self.biases[operations, concepts] + self.offsets[operations, negated]
        return vectors * (factors * logs.exp())[:, None], biases
