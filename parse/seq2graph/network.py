"""The encoder over words and the decoder over actions."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from scenemill.parse.seq2graph.constraints import Rules
from scenemill.parse.seq2graph.grammar import COPY, FIRST_LABEL, MAX_SPAN, SLOTS
from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.parse.seq2graph.settings import Architecture

State = tuple[Tensor, Tensor]
_HEADS = 2


class Encoded(NamedTuple):
    """A batch of questions, ready for the decoder."""

    words: Tensor  # [questions, words, width]
    keys: Tensor  # [questions, words, width]
    summary: Tensor  # [questions, 1, width]
    padding: Tensor  # [questions, 1, words]: 0 on a word, -inf past the end


class Encoder(nn.Module):
    """A bidirectional LSTM. A question's vectors do not depend on how far it is padded."""

    def __init__(self, architecture: Architecture, features: int) -> None:
        super().__init__()
        width = architecture.width
        self.embedding = nn.Embedding(features + 1, width)
        nn.init.normal_(self.embedding.weight, std=0.2)
        self.forwards, self.backwards = (
            nn.ModuleList(
                nn.LSTM(width, width // 2, batch_first=True)
                for _ in range(architecture.encoder_layers)
            )
            for _ in range(2)
        )
        self.keys = nn.Linear(width, width)
        self.dropout = nn.Dropout(architecture.dropout)

    def forward(self, features: Tensor, lengths: Tensor) -> Encoded:
        """`features` is [questions, words, 3] and `lengths` [questions]."""
        places = torch.arange(features.shape[1], device=features.device)
        words = self.dropout(self.embedding(features).sum(2))
        # Reversing each question in place spares packed sequences, which are slow on a CPU.
        mirror = ((lengths[:, None] - 1 - places) % len(places))[..., None].expand_as(words)
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            behind = backwards(words.gather(1, mirror))[0].gather(1, mirror[..., ::2])
            words = words + torch.cat([forwards(words)[0], behind], 2)
        padding = torch.where(places < lengths[:, None], 0.0, -torch.inf)
        summary = (words + padding[..., None]).amax(1, keepdim=True)
        return Encoded(words, self.keys(words), summary, padding[:, None])


class Network(nn.Module):
    """Scores the next action, and for COPY the span of words to take."""

    def __init__(self, architecture: Architecture, lexicon: Lexicon) -> None:
        super().__init__()
        width, actions = architecture.width, FIRST_LABEL + len(lexicon.labels)
        self.rules = Rules(lexicon.labels)
        self.encoder = Encoder(architecture, len(lexicon.features))
        self.action_embedding = nn.Embedding(actions, width)
        self.slot_embedding = nn.Embedding(len(SLOTS), width)
        for embedding in (self.action_embedding, self.slot_embedding):
            nn.init.normal_(embedding.weight, std=0.3)
        self.from_summary = nn.Linear(width, width)
        self.from_copied = nn.Linear(2 * width, width)
        self.recurrence = nn.LSTM(width, width, batch_first=True)
        self.query = nn.Linear(width, width)
        self.blend = nn.Linear(2 * width, width)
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
        inputs = (
            self.slot_embedding(slots)
            + self.action_embedding(last_actions)
            + self.from_summary(encoded.summary)
            + self._copied(encoded, last_spans) * (last_actions == COPY)[..., None]
        )
        hidden, state = self.recurrence(self.dropout(inputs), state)
        hidden = hidden + functional.gelu(
            self.blend(torch.cat([hidden, self._attend(encoded, hidden)], 2))
        )
        hidden = self.dropout(hidden)
        actions = self.action_head(hidden).masked_fill(~allowed, -torch.inf)
        return actions.log_softmax(2), self._span_scores(encoded, hidden).log_softmax(2), state

    def _copied(self, encoded: Encoded, spans: Tensor) -> Tensor:
        """Tells the decoder which words it has just taken."""
        first = spans // MAX_SPAN
        ends = torch.stack([first, first + spans % MAX_SPAN], 2).flatten(1)
        words = encoded.words.take_along_dim(ends[..., None], 1)
        return self.from_copied(words.view(*spans.shape, -1))

    def _attend(self, encoded: Encoded, hidden: Tensor) -> Tensor:
        queries, keys, values = (
            tensor.unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for tensor in (self.query(hidden), encoded.keys, encoded.words)
        )
        scores = queries @ keys.mT * keys.shape[-1] ** -0.5 + encoded.padding[:, None]
        return (scores.softmax(3) @ values).transpose(1, 2).flatten(2)

    def _span_scores(self, encoded: Encoded, hidden: Tensor) -> Tensor:
        """A span scores by its first word, its last word and its length."""
        width = hidden.shape[2]
        *queries, length = self.span_head(hidden).split([width, width, MAX_SPAN], 2)
        first, last = (
            query @ encoded.words.mT * width**-0.5 + encoded.padding for query in queries
        )
        last = functional.pad(last, (0, MAX_SPAN - 1), value=-torch.inf).unfold(2, MAX_SPAN, 1)
        return (first[..., None] + last + length[:, :, None]).flatten(2)
