"""Gives each word of a question a vector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from scenemill.parse.seq2graph.settings import Architecture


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
