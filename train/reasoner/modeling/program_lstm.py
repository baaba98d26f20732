"""A bidirectional LSTM over each program, for the calibrations that depend on the question."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from scenemill.store.examples import Column, Programs
from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.modeling.tensors import upload
from scenemill.train.reasoner.settings import ReasonerSettings


class ProgramReader(nn.Module):
    """Gives some numbers for each step. Options are not read, so their order cannot matter."""

    def __init__(self, table: ConceptTable, settings: ReasonerSettings, outputs: int) -> None:
        super().__init__()
        size, hidden = settings.embedding_size, settings.hidden_size // 2
        self.operations = nn.Embedding(2 * len(OPERATIONS), size // 2)  # plain and negated
        self.categories = nn.Embedding(len(table.categories), size // 2)
        self.lstm = nn.LSTM(size // 2 * 2 + size, hidden, bidirectional=True)
        self.output = nn.Linear(2 * hidden, outputs)

    def forward(self, programs: Programs, concepts: Tensor) -> Tensor:
        """(steps, outputs), given the vectors of all concepts."""
        # Packed by hand, on the host: by position, and the longest program first.
        order = np.lexsort((-programs.lengths[programs.owners], programs.positions))
        steps = programs.steps[order]
        signed = 2 * steps[:, Column.OPERATION] + steps[:, Column.NEGATED]
        columns = signed, steps[:, Column.CATEGORY], steps[:, Column.CONCEPT], order.argsort()
        operations, categories, named, back = upload(np.stack(columns), concepts.device)
        parts = [self.operations(operations), self.categories(categories)]
        inputs = torch.cat([*parts, concepts.index_select(0, named)], -1)
        sizes = torch.from_numpy(np.bincount(programs.positions))
        states, _ = self.lstm(PackedSequence(inputs, sizes))
        return self.output(states.data).index_select(0, back)
