"""The network: an encoder, and a decoder that attends to its words and points at them."""

from abc import abstractmethod
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from scenemill.parse.seq2graph.coverage import MARKS, Coverage, score_marks, span_ends
from scenemill.parse.seq2graph.encoder import Encoded, Encoder
from scenemill.parse.seq2graph.grammar import COPY, MAX_SPAN
from scenemill.parse.seq2graph.settings import Architecture

_HEADS = 2


class Unfinished(Protocol):
    """Outputs that are being written. Every allowed action must lead to END_SLOT in time."""

    slots: Tensor  # [outputs]

    def allowed(self) -> Tensor:
        """[outputs, actions]"""

    def take(self, actions: Tensor) -> None:
        """Goes on by one action each."""

    def keep(self, rows: Tensor) -> None:
        """Goes on with these outputs, which may repeat."""


class Grammar(nn.Module):
    """Which action may follow. A module, so that its tables follow the device."""

    fits: Tensor  # [slots, actions]

    @abstractmethod
    def start(self, count: int) -> Unfinished:
        """So many empty outputs."""


class State(NamedTuple):
    """What the decoder carries from step to step."""

    recurrent: tuple[Tensor, Tensor]
    coverage: Coverage

    def of(self, rows: Tensor) -> "State":
        """The state of these outputs, which may repeat."""
        hidden, cell = self.recurrent
        return State(
            (hidden[:, rows], cell[:, rows]), Coverage(*(part[rows] for part in self.coverage))
        )


class Network(nn.Module):
    """Scores the next action, and for COPY the span of words to take."""

    def __init__(self, architecture: Architecture, encoder: Encoder, rules: Grammar) -> None:
        super().__init__()
        width, (slots, actions) = architecture.width, rules.fits.shape
        self.architecture = architecture
        self.rules = rules
        self.encoder = encoder
        self.action_embedding = nn.Embedding(actions, width)
        self.slot_embedding = nn.Embedding(slots, width)
        for embedding in (self.action_embedding, self.slot_embedding):
            nn.init.normal_(embedding.weight, std=0.3)
        self.from_summary = nn.Linear(width, width)
        self.from_copied = nn.Linear(2 * width, width)
        self.recurrence = nn.LSTM(width, width, batch_first=True)
        self.query = nn.Linear(width, width)
        self.blend = nn.Linear(2 * width, width)
        self.attention_marks = nn.Linear(width, _HEADS * MARKS)
        self.span_marks = nn.Linear(width, 2 * MARKS)
        self.action_head = nn.Linear(width, actions)
        self.span_head = nn.Linear(width, 2 * width + MAX_SPAN)
        self.dropout = nn.Dropout(architecture.dropout)

    def forward(
        self,
        encoded: Encoded,
        slots: Tensor,
        last_actions: Tensor,
        last_spans: Tensor,
        allowed: Tensor,
        state: State | None = None,
    ) -> tuple[Tensor, Tensor, State]:
        """Takes any number of steps: the three number tensors are [questions, steps].

        Returns the log probabilities of actions, [questions, steps, actions] like `allowed`,
        and of spans, [questions, steps, words * MAX_SPAN].
        """
        recurrent, coverage = state or (None, Coverage.start(encoded.words))
        copies = last_actions == COPY
        inputs = (
            self.slot_embedding(slots)
            + self.action_embedding(last_actions)
            + self.from_summary(encoded.summary)
            + self._copied(encoded, last_spans) * copies[..., None]
        )
        hidden, recurrent = self.recurrence(self.dropout(inputs), recurrent)
        marks, coverage = coverage.follow(copies, last_spans)
        context = self._attend(encoded, hidden, marks)
        hidden = self.dropout(hidden + functional.gelu(self.blend(torch.cat([hidden, context], 2))))
        actions = self.action_head(hidden).masked_fill(~allowed, -torch.inf)
        spans = self._span_scores(encoded, hidden, marks)
        return actions.log_softmax(2), spans.log_softmax(2), State(recurrent, coverage)

    def _copied(self, encoded: Encoded, spans: Tensor) -> Tensor:
        """Tells the decoder which words it has just taken."""
        ends = torch.stack(span_ends(spans), 2).flatten(1)
        words = encoded.words.gather(1, ends[..., None].expand(-1, -1, encoded.words.shape[2]))
        return self.from_copied(words.view(*spans.shape, -1))

    def _attend(self, encoded: Encoded, hidden: Tensor, marks: Tensor) -> Tensor:
        queries, keys, values = (
            tensor.unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for tensor in (self.query(hidden), encoded.keys, encoded.words)
        )
        scores = queries @ keys.mT * keys.shape[-1] ** -0.5 + encoded.padding[:, None]
        scores = scores + score_marks(self.attention_marks(hidden), marks)
        return (scores.softmax(3) @ values).transpose(1, 2).flatten(2)

    def _span_scores(self, encoded: Encoded, hidden: Tensor, marks: Tensor) -> Tensor:
        """A span scores by its first word, its last word and its length."""
        width = hidden.shape[2]
        *queries, length = self.span_head(hidden).split([width, width, MAX_SPAN], 2)
        first, last = (
            query @ encoded.words.mT * width**-0.5 + encoded.padding for query in queries
        )
        first_bias, last_bias = score_marks(self.span_marks(hidden), marks).unbind(1)
        first, last = first + first_bias, last + last_bias
        last = functional.pad(last, (0, MAX_SPAN - 1), value=-torch.inf).unfold(2, MAX_SPAN, 1)
        return (first[..., None] + last + length[:, :, None]).flatten(2)
