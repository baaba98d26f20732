"""Turns region embeddings into distributions over a vocabulary's names and attributes."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from scenemill.featurize.ready.labels import people_and_barred
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary

NAME_SCALE, ATTRIBUTE_SCALE = 120.0, 100.0  # from cosines to logits
# NULL stands for all the names that a list lacks, so that a short list does not name everything.
_UNLISTED_COSINE = 0.025  # what some name or other reaches on a typical region
_UNLISTED_NAMES = 30  # they are together as frequent as this many of the list's
_NOUN_SHARE = 0.2  # of the mean name, which is taken from a region before its attributes are read
_NEVER = -1e4

Encode = Callable[[Sequence[str]], Tensor]


def name_prompt(name: str) -> str:
    """The text that stands for a name."""
    return f"a photo of a {name}."


def attribute_prompt(attribute: str) -> str:
    """The text that stands for an attribute."""
    return f"a {attribute} thing"


class Classifier:
    """A label's logit is its scaled cosine with the region, plus the logarithm of its frequency."""

    def __init__(self, vocabulary: Vocabulary, encode: Encode) -> None:
        self.background = vocabulary.classes.columns[NULL]
        names, self._name_biases = _layer(vocabulary.classes, name_prompt, encode)
        attributes, biases = _layer(vocabulary.attributes, attribute_prompt, encode)
        listed = len(names) - 2
        unlisted = NAME_SCALE * _UNLISTED_COSINE + math.log(_UNLISTED_NAMES / max(listed, 1))
        self._name_biases[self.background] = unlisted
        self._names, self._attributes = NAME_SCALE * names.T, ATTRIBUTE_SCALE * attributes.T
        self._people, self._barred = (
            torch.tensor(mask, device=names.device) for mask in people_and_barred(vocabulary)
        )
        mean_name = names.sum(0) / max(listed, 1)
        self._attribute_biases = biases - _NOUN_SHARE * mean_name @ self._attributes

    def names(self, regions: Tensor, votes: Tensor | float = 0) -> Tensor:
        """(..., D) -> (..., classes) probabilities. NULL's is that of no name in the list.

        `votes` (..., classes) are added to the cosines.
        """
        return (regions @ self._names + NAME_SCALE * votes + self._name_biases).softmax(-1)

    def likeness(self, texts: Tensor) -> Tensor:
        """(K, D) -> (K, classes): each text's cosine with each name.

        NULL's is 1 for a text that is like no name, and that of unrelated texts for a listed one.
        """
        cosines = texts @ self._names / NAME_SCALE
        cosines[:, self.background] = 1 + (texts @ texts.T).mean() - cosines.amax(1)
        return cosines

    def attributes(self, regions: Tensor, classes: Tensor) -> Tensor:
        """(..., D) and each region's class (...) -> (..., attributes). A person gets no colour."""
        barred = self._people[classes][..., None] & self._barred
        logits = regions @ self._attributes + self._attribute_biases
        # Below even the reserved columns, in case a list has no other attributes.
        return logits.masked_fill(barred, 2 * _NEVER).softmax(-1)

    def best(self, names: Tensor) -> tuple[Tensor, Tensor]:
        """The probability and the column of each region's likeliest name."""
        foreground = names.clone()
        foreground[..., self.background] = 0
        return foreground.max(-1)


def _layer(labels: Labels, prompt: Callable[[str], str], encode: Encode) -> tuple[Tensor, Tensor]:
    """Each column's text vector and log frequency. Reserved columns get no chance."""
    vectors = encode([prompt(name) for name in labels.names])
    real = torch.tensor([name not in (NULL, UNKNOWN) for name in labels.names]).to(vectors.device)
    counts = torch.tensor(labels.counts).to(vectors).clamp(min=1) * real
    return vectors * real[:, None], (counts / counts.sum().clamp(min=1)).log().clamp(min=_NEVER)
