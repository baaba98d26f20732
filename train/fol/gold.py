"""The visual oracle that reads gold scene graphs."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from scenemill.schema.program import NAME, Program
from scenemill.train.fol.facts import FALSE, TRUE, Facts
from scenemill.train.reasoner.concepts.encoding import Codes
from scenemill.train.reasoner.concepts.table import COMMON_CATEGORIES, NONE


class GoldOracle:
    """A `VisualOracle` for one batch, given each question's image. Words get numbers as met."""

    def __init__(self, images: Sequence[Facts]) -> None:
        self._images = images
        self._codes = {"": NONE}
        self.words = {NONE: ""}
        sizes = torch.tensor([image.size for image in images])
        self._size = int(sizes.max())
        self.present = torch.arange(self._size) < sizes[:, None]
        self.dtype = torch.float32
        self.name_attribute = self.code(NAME)
        self.common_attributes = tuple(map(self.code, COMMON_CATEGORIES))

    def code(self, word: str) -> int:
        """The number of an attribute or a concept. `words` is the inverse."""
        code = self._codes.setdefault(word, len(self._codes))
        self.words[code] = word
        return code

    def codes(self, program: Program, position: int) -> Codes:
        """The numbers of a step's words."""
        step = program[position]
        attribute, concepts = self.code(step.attribute), tuple(map(self.code, step.concepts))
        return (attribute, concepts[0], ()) if len(concepts) == 1 else (attribute, NONE, concepts)

    def named(self, questions: np.ndarray, names: np.ndarray) -> Tensor:
        return self._score(Facts.named, questions, names)

    def ranked(self, questions: np.ndarray, comparatives: np.ndarray) -> Tensor:
        return self._score(Facts.ranked, questions, comparatives)

    def unary(self, questions: np.ndarray, attributes: np.ndarray, concepts: np.ndarray) -> Tensor:
        scores = np.full((*concepts.shape, self._size), FALSE, np.float32)
        asked = [self.words[code] for code in attributes.tolist()]
        for row, slot, image, concept in self._each(questions, concepts):
            scores[row, slot, : image.size] = image.unary(asked[row], concept)
        return torch.from_numpy(scores)

    holds = unary

    def binary(self, questions: np.ndarray, relations: np.ndarray) -> Tensor:
        scores = np.full((*relations.shape, self._size, self._size), FALSE, np.float32)
        for row, slot, image, relation in self._each(questions, relations):
            subjects, objects = image.pairs(relation).T
            scores[row, slot, subjects, objects] = TRUE
        return torch.from_numpy(scores)

    def concepts(self, questions: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        pairs = zip(questions.tolist(), attributes.tolist(), strict=True)
        return self._pad([self._images[index].concepts(self.words[code]) for index, code in pairs])

    def relations(self, questions: np.ndarray) -> np.ndarray:
        return self._pad([self._images[index].relations() for index in questions.tolist()])

    def _score(
        self, ask: Callable[[Facts, str], list[float]], questions: np.ndarray, codes: np.ndarray
    ) -> Tensor:
        scores = np.full((len(codes), self._size), FALSE, np.float32)
        for row, (index, code) in enumerate(zip(questions.tolist(), codes.tolist(), strict=True)):
            image = self._images[index]
            scores[row, : image.size] = ask(image, self.words[code])
        return torch.from_numpy(scores)

    def _each(self, questions: np.ndarray, codes: np.ndarray) -> list[tuple[int, int, Facts, str]]:
        """The row, slot, image and word of every code (S, K) that is not padding."""
        images = [self._images[index] for index in questions.tolist()]
        return [
            (row, slot, images[row], self.words[code])
            for row, listed in enumerate(codes.tolist())
            for slot, code in enumerate(listed)
            if code != NONE
        ]

    def _pad(self, lists: list[list[str]]) -> np.ndarray:
        codes = np.full((len(lists), max([1, *map(len, lists)])), NONE)
        for row, words in enumerate(lists):
            codes[row, : len(words)] = list(map(self.code, words))
        return codes
