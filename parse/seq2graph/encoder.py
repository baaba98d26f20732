"""Gives each word of a question a vector."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from scenemill.parse.seq2graph.pretrained import Pretrained
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.parse.seq2graph.words import Words, word_features

UNKNOWN_FEATURE = 0
_OWN_FEATURES = 3


class Encoded(NamedTuple):
    """A batch of questions, ready for the decoder."""

    words: Tensor  # [questions, words, width]
    keys: Tensor  # [questions, words, width]
    summary: Tensor  # [questions, 1, width]
    padding: Tensor  # [questions, 1, words]: 0 on a word, -inf past the end


class Encoder(nn.Module):
    """A bidirectional LSTM. A question's vectors do not depend on how far it is padded."""

    def __init__(
        self, architecture: Architecture, features: Sequence[str], pretrained: Pretrained | None
    ) -> None:
        super().__init__()
        width = architecture.width
        self.rows = {feature: row for row, feature in enumerate(features, start=1)}
        self.embedding = nn.Embedding(len(features) + 1, width)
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
        self.pretrained = pretrained
        if pretrained:
            self.from_pretrained = nn.Linear(pretrained.width, width)

    def numbers(self, words: Iterable[str]) -> np.ndarray:
        """For each word, its three rows of the embedding, then any pretrained encoder's pieces."""
        return np.array(
            [
                [self.rows.get(feature, UNKNOWN_FEATURE) for feature in word_features(word)]
                + (self.pretrained.pieces(word) if self.pretrained else [])
                for word in words
            ]
        )

    def read(self, questions: Sequence[Words]) -> Encoded:
        """Looks each distinct word up once, and encodes the batch."""
        rows = {word: row for row, word in enumerate(dict.fromkeys(chain.from_iterable(questions)))}
        words, lengths = pad([[rows[word] for word in question] for question in questions], 0)
        arrays, device = (self.numbers(rows)[words], lengths), self.embedding.weight.device
        return self(*(torch.as_tensor(array, device=device) for array in arrays))

    def forward(self, features: Tensor, lengths: Tensor) -> Encoded:
        """`features` is [questions, words, numbers] and `lengths` [questions]."""
        places = torch.arange(features.shape[1], device=features.device)
        inside = places < lengths[:, None]
        words = self.embedding(features[..., :_OWN_FEATURES]).sum(2)
        if self.pretrained:
            known = self.pretrained(features[..., _OWN_FEATURES:], inside)
            words = words + self.from_pretrained(known)
        words = self.dropout(words)
        # Reversing each question in place spares packed sequences, which are slow on a CPU.
        mirror = ((lengths[:, None] - 1 - places) % len(places))[..., None].expand_as(words)
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            behind = backwards(words.gather(1, mirror))[0].gather(1, mirror[..., ::2])
            words = words + torch.cat([forwards(words)[0], behind], 2)
        padding = torch.where(inside, 0.0, -torch.inf)
        summary = (words + padding[..., None]).amax(1, keepdim=True)
        return Encoded(words, self.keys(words), summary, padding[:, None])


def pad(rows: Sequence[Sequence[int]], filler: int) -> tuple[np.ndarray, np.ndarray]:
    """Ragged rows as one array, and their lengths."""
    lengths = np.array([len(row) for row in rows])
    padded = np.full((len(rows), lengths.max()), filler)
    padded[np.arange(lengths.max()) < lengths[:, None]] = list(chain.from_iterable(rows))
    return padded, lengths
