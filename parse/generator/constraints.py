"""The little grammar of a written question: it is not empty, and it ends."""

import torch
from torch import Tensor

from scenemill.parse.generator.wording import FIRST_WORD, PLURAL
from scenemill.parse.seq2graph.grammar import COPY, END, END_SLOT
from scenemill.parse.seq2graph.network import Grammar

MAX_ACTIONS = 48
OPENING, AFTER_WORD, AFTER_COPY = range(END_SLOT + 1, END_SLOT + 4)


class WordingRules(Grammar):
    """A slot says what kind of action came last."""

    def __init__(self, words: int) -> None:
        super().__init__()
        fits = torch.zeros(AFTER_COPY + 1, FIRST_WORD + words, dtype=torch.bool)
        fits[OPENING:, FIRST_WORD:] = True
        fits[AFTER_WORD:, COPY] = True
        fits[[END_SLOT, AFTER_WORD, AFTER_COPY], END] = True
        fits[AFTER_COPY, PLURAL] = True
        self.register_buffer("fits", fits, persistent=False)

    def start(self, count: int) -> "Sentences":
        """Empty questions."""
        return Sentences(self.fits, count)


class Sentences:
    """Unfinished questions."""

    def __init__(self, fits: Tensor, count: int) -> None:
        self._fits = fits
        self._taken = 0
        self.slots = torch.full((count,), OPENING, device=fits.device)

    def allowed(self) -> Tensor:
        """[questions, actions]"""
        return self._fits[self.slots]

    def take(self, actions: Tensor) -> None:
        """Goes on by one action each."""
        self._taken += 1
        ended = (actions == END) | (self._taken == MAX_ACTIONS)
        self.slots = torch.where(actions == COPY, AFTER_COPY, AFTER_WORD).masked_fill(
            ended, END_SLOT
        )

    def keep(self, rows: Tensor) -> None:
        """Goes on with these questions."""
        self.slots = self.slots[rows]
