"""Padded batches of similar lengths, with concepts swapped and words hidden to teach copying."""

import math
import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenemill.parse.seq2graph.encoder import UNKNOWN_FEATURE, Encoder, pad
from scenemill.parse.seq2graph.grammar import COPY, END, END_SLOT, span_bounds, span_number
from scenemill.train.distributed import own_rows
from scenemill.train.loop import shuffled_batches
from scenemill.train.parser.examples import Example, Examples, Phrases
from scenemill.train.parser.settings import Size

_SORTED_TOGETHER = 4
_ENDING_HIDDEN = 0.25


class Batch(NamedTuple):
    """The last three are [questions, steps]."""

    features: Tensor  # [questions, words, numbers]
    lengths: Tensor  # [questions]
    slots: Tensor
    actions: Tensor
    spans: Tensor


class Batches:
    """A step's batch depends on nothing but the seed and the step, so a resume is exact."""

    def __init__(self, examples: Examples, encoder: Encoder, size: Size, seed: int) -> None:
        self._examples = examples
        self._size = size
        self._seed = seed
        self._device = encoder.embedding.weight.device
        self._features = encoder.numbers(examples.words)
        self._phrases = examples.phrases()

    def __call__(self, start: int) -> Iterator[Batch]:
        """The batches of every step from `start` on."""
        count, size, seed = len(self._examples), self._size.batch_size, self._seed
        parts = min(_SORTED_TOGETHER, math.ceil(count / size))
        first, skipped = divmod(start, parts)
        for draw, rows in enumerate(shuffled_batches(count, size * parts, seed, first), first):
            yield from self._draw(rows, parts, np.random.default_rng([seed, draw, 1]))[skipped:]
            skipped = 0

    def _draw(self, rows: np.ndarray, parts: int, generator: np.random.Generator) -> list[Batch]:
        chance = random.Random(int(generator.integers(1 << 62)))
        drawn = [
            swap_concepts(self._examples[row], self._phrases, self._size.swap_rate, chance)
            for row in rows.tolist()
        ]
        drawn.sort(key=lambda example: len(example.words) + len(example.actions))
        size = len(drawn) / parts
        chunks = [drawn[int(n * size) : math.ceil((n + 1) * size)] for n in range(parts)]
        chance.shuffle(chunks)
        own = ([chunk[row] for row in own_rows(np.arange(len(chunk)))] for chunk in chunks)
        return [self._collate(chunk, generator) for chunk in own]

    def _collate(self, examples: list[Example], generator: np.random.Generator) -> Batch:
        words, slots, actions, spans, _ = zip(*examples, strict=True)
        numbers, lengths = pad(words, 0)
        features = self._features[numbers]
        hidden = _hide(examples, features.shape[1], self._size.word_dropout, generator)
        features[hidden, :2] = UNKNOWN_FEATURE
        # Most words that training never saw still have an ending that it did.
        features[hidden & (generator.random(hidden.shape) < _ENDING_HIDDEN), 2] = UNKNOWN_FEATURE
        targets = (pad(slots, END_SLOT)[0], pad(actions, END)[0], pad(spans, 0)[0])
        arrays = (features, lengths, *targets)
        return Batch(*(torch.as_tensor(array, device=self._device) for array in arrays))


def swap_concepts(
    example: Example, phrases: Phrases, rate: float, chance: random.Random
) -> Example:
    """Replaces each copied phrase, with probability `rate`, by another of its group."""
    copies = [step for step, action in enumerate(example.actions) if action == COPY]
    groups = {example.spans[step]: example.groups[step] for step in copies}
    words: list[int] = []
    moved, done = {}, 0
    for span in sorted(groups):
        start, end = span_bounds(span)
        if start < done:  # one phrase lies inside another
            return example
        swapped = chance.random() < rate
        phrase = chance.choice(phrases[groups[span]]) if swapped else example.words[start:end]
        words += example.words[done:start]
        moved[span] = span_number(len(words), len(phrase))
        words += phrase
        done = end
    spans = list(example.spans)
    for step in copies:
        spans[step] = moved[spans[step]]
    return example._replace(words=words + example.words[done:], spans=spans)


def _hide(
    examples: list[Example], width: int, rate: float, generator: np.random.Generator
) -> np.ndarray:
    """Single words, and whole compounds, which would seldom be hidden word by word."""
    hidden = generator.random((len(examples), width)) < rate
    for row, example in enumerate(examples):
        for span in example.spans:
            start, end = span_bounds(span)
            if end - start > 1 and generator.random() < rate:
                hidden[row, start:end] = True
    return hidden
