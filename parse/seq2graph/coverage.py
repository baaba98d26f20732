"""Where the decoder has been in a question, so that it neither skips nor repeats a phrase."""

from typing import NamedTuple

import torch
from torch import Tensor

from scenemill.parse.seq2graph.grammar import MAX_SPAN

_REACH = 3  # words this far from the latest span, or further, are just "before" or "after"
MARKS = 2 * (2 * _REACH + 1)


class Coverage(NamedTuple):
    """The copies made so far."""

    covered: Tensor  # [questions, 1, words]
    latest: Tensor  # [questions, 1]: a span; before any copy, the first word

    @classmethod
    def start(cls, words: Tensor) -> "Coverage":
        """The empty coverage of [questions, words, width]."""
        covered = torch.zeros_like(words[:, None, :, 0], dtype=torch.bool)
        return cls(covered, torch.zeros_like(covered[..., 0], dtype=torch.long))

    def follow(self, copies: Tensor, spans: Tensor) -> tuple[Tensor, "Coverage"]:
        """Marks the words after each of [questions, steps]; `copies` says which took its span.

        A mark is a number below MARKS, for how far the word lies from the latest span and whether
        any span held it. Returns [questions, steps, words] of them, and the coverage at the end.
        """
        places = torch.arange(self.covered.shape[2], device=spans.device)
        steps = torch.arange(1, spans.shape[1] + 1, device=spans.device)
        latest = torch.cat([self.latest, spans], 1).gather(1, (steps * copies).cummax(1).values)
        first, last = span_ends(latest[..., None])
        offsets = (places - places.clamp(first, last)).clamp(-_REACH, _REACH)
        covered = self.covered | (((offsets == 0) & copies[..., None]).cumsum(1) > 0)
        return 2 * (offsets + _REACH) + covered, Coverage(covered[:, -1:], latest[:, -1:])


def span_ends(spans: Tensor) -> tuple[Tensor, Tensor]:
    """The first and the last word of each span."""
    first = spans // MAX_SPAN
    return first, first + spans % MAX_SPAN


def score_marks(scores: Tensor, marks: Tensor) -> Tensor:
    """From [questions, steps, heads * MARKS] to each word's, [questions, heads, steps, words]."""
    return scores.unflatten(2, (-1, MARKS)).transpose(1, 2).take_along_dim(marks[:, None], 3)
