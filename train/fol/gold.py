"""The visual oracle that reads gold scene graphs."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from scenemill.schema.program import NAME
from scenemill.train.fol.facts import FALSE, TRUE, Facts
from scenemill.train.fol.steps import NONE

_COMMON = ("color", "material", "shape")


class GoldOracle:
    """A `VisualOracle` for one batch, given each question's image. Words get numbers as met."""

    def __init__(self, images: Sequence[Facts]) -> None:
        self._images = images
        self._codes = {"": NONE}
        self.words = {NONE: ""}
        sizes = torch.tensor([image.size for image in images])
        self._size = int(sizes.max())
        self.present = torch.arange(self._size) < sizes[:, None]
        self.name_attribute = self.code(NAME)
        self.common_attributes = tuple(map(self.code, _COMMON))

    def code(self, word: str) -> int:
        """The number of an attribute or a concept. `words` is the inverse."""
        code = self._codes.setdefault(word, len(self._codes))
        self.words[code] = word
        return code

    def named(self, questions: Tensor, names: Tensor) -> Tensor:
        return self._score(Facts.named, questions, names)

    def ranked(self, questions: Tensor, comparatives: Tensor) -> Tensor:
        return self._score(Facts.ranked, questions, comparatives)

    def unary(self, questions: Tensor, attributes: Tensor, concepts: Tensor) -> Tensor:
        scores = np.full((*concepts.shape, self._size), FALSE, np.float32)
        asked = [self.words[code] for code in attributes.tolist()]
        for row, slot, image, concept in self._each(questions, concepts):
            scores[row, slot, : image.size] = image.unary(asked[row], concept)
        return torch.from_numpy(scores)

    def binary(self, questions: Tensor, relations: Tensor) -> Tensor:
        scores = np.full((*relations.shape, self._size, self._size), FALSE, np.float32)
        for row, slot, image, relation in self._each(questions, relations):
            subjects, objects = image.pairs(relation).T
            scores[row, slot, subjects, objects] = TRUE
        return torch.from_numpy(scores)

    def concepts(self, questions: Tensor, attributes: Tensor) -> Tensor:
        pairs = zip(questions.tolist(), attributes.tolist(), strict=True)
        return self._pad([self._images[index].concepts(self.words[code]) for index, code in pairs])

    def relations(self, questions: Tensor) -> Tensor:
        return self._pad([self._images[index].relations() for index in questions.tolist()])

    def _score(
        self, ask: Callable[[Facts, str], list[float]], questions: Tensor, codes: Tensor
    ) -> Tensor:
        scores = np.full((len(codes), self._size), FALSE, np.float32)
        for row, (index, code) in enumerate(zip(questions.tolist(), codes.tolist(), strict=True)):
            image = self._images[index]
            scores[row, : image.size] = ask(image, self.words[code])
        return torch.from_numpy(scores)

    def _each(self, questions: Tensor, codes: Tensor) -> list[tuple[int, int, Facts, str]]:
        """The row, slot, image and word of every code (S, K) that is not padding."""
        images = [self._images[index] for index in questions.tolist()]
        return [
            (row, slot, images[row], self.words[code])
            for row, listed in enumerate(codes.tolist())
            for slot, code in enumerate(listed)
            if code != NONE
        ]

    def _pad(self, lists: list[list[str]]) -> Tensor:
        codes = np.full((len(lists), max([1, *map(len, lists)])), NONE)
        for row, words in enumerate(lists):
            codes[row, : len(words)] = list(map(self.code, words))
        return torch.from_numpy(codes)
