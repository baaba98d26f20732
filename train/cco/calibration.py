"""The two calibrations: a magnitude for each concept and operation, and a weight for each step."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from scenemill.schema.program import Operation
from scenemill.store.examples import Column, Programs
from scenemill.train.cco.mapping import unit
from scenemill.train.reasoner.concepts import ConceptTable
from scenemill.train.reasoner.encoding import OPERATIONS
from scenemill.train.reasoner.settings import ReasonerSettings

TEMPERATURE = 0.25
MOST_WEIGHT = 1.4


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
        vectors = vectors / self.length if self.mode == "unnormalised" else unit(vectors)
        factors = (1 - 2 * negated).to(vectors.dtype) / TEMPERATURE
        if self.mode != "calibrated":
            return vectors * factors[:, None], torch.zeros_like(factors)
        logs = self.log_magnitudes[operations, concepts] + self.log_scales[operations, negated]
        biases = self.biases[operations, concepts] + self.offsets[operations, negated]
        return vectors * (factors * logs.exp())[:, None], biases


class StepWeights(nn.Module):
    """A bidirectional LSTM reads each program and weighs its steps."""

    def __init__(self, table: ConceptTable, settings: ReasonerSettings) -> None:
        super().__init__()
        size, hidden = settings.embedding_size, settings.hidden_size // 2
        self.operations = nn.Embedding(2 * len(OPERATIONS), size // 2)  # plain and negated
        self.categories = nn.Embedding(len(table.categories), size // 2)
        self.lstm = nn.LSTM(size // 2 * 2 + size, hidden, bidirectional=True)
        self.logit = nn.Linear(2 * hidden, 1)

    def forward(self, programs: Programs, steps: Tensor, concepts: Tensor) -> Tensor:
        """(steps,) weights. Options are not read, so their order cannot matter."""
        operations = 2 * steps[:, Column.OPERATION] + steps[:, Column.NEGATED]
        parts = self.operations(operations), self.categories(steps[:, Column.CATEGORY])
        inputs = torch.cat([*parts, concepts.index_select(0, steps[:, Column.CONCEPT])], -1)
        # Packing the steps' row numbers, not their vectors, keeps padding out of the gradient.
        lengths = torch.as_tensor(programs.lengths)
        rows = torch.as_tensor(programs.offsets[:-1]) + torch.arange(int(lengths.max()))[:, None]
        packed = pack_padded_sequence(rows.to(steps.device), lengths, enforce_sorted=False)
        states, _ = self.lstm(packed._replace(data=inputs.index_select(0, packed.data)))
        logits = self.logit(states.data)[:, 0].index_select(0, packed.data.argsort())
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
