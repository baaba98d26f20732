"""The visual oracle that is trained from answers."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scenemill.schema.program import NAME, Operation
from scenemill.train.fol.model import Fol
from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from scenemill.train.reasoner.concepts.table import ANY_RELATION, COMMON_CATEGORIES, NONE
from scenemill.train.reasoner.modeling.label_priors import strength
from scenemill.train.reasoner.modeling.placement import placements
from scenemill.train.reasoner.modeling.tensors import dense, upload
from scenemill.train.reasoner.scenes import SceneBatch

PRIOR = -3.0
"""The logit of a predicate of which nothing is known. Most are false of most objects."""
TIE_GAIN = 2.0
"""Ties count double, so that dozens of boxes without a label do not add up to one that has it."""


class NeuralOracle:
    """A `VisualOracle` for one batch. A probability is the sigmoid of a concept's similarity."""

    def __init__(self, model: Fol, scenes: SceneBatch) -> None:
        self._model, self._scenes = model, scenes
        self.objects = model.objects(scenes, np.zeros(len(scenes.rows), np.int64))
        self.present = scenes.present
        self.dtype = self.objects.dtype
        self.name_attribute = model.table.categories.index(NAME)
        self.common_attributes = tuple(map(model.table.categories.index, COMMON_CATEGORIES))

    def named(self, questions: np.ndarray, names: np.ndarray) -> Tensor:
        scores = self._held(Operation.SELECT, questions, names[:, None])[:, 0]
        return scores * upload(names[:, None] != NONE, scores.device)

    def holds(self, questions: np.ndarray, attributes: np.ndarray, concepts: np.ndarray) -> Tensor:
        return self._held(Operation.FILTER, questions, concepts)

    def unary(self, questions: np.ndarray, attributes: np.ndarray, concepts: np.ndarray) -> Tensor:
        return self._held(Operation.QUERY, questions, concepts)

    def ranked(self, questions: np.ndarray, comparatives: np.ndarray) -> Tensor:
        return self._held(Operation.CHOOSE, questions, comparatives[:, None])[:, 0]

    def binary(self, questions: np.ndarray, relations: np.ndarray) -> Tensor:
        model, scenes = self._model, self._scenes.take(questions)
        uses = self._uses(Operation.RELATE_S, relations)
        vectors, biases = model.concepts(*uses)
        objects = self._objects(questions)
        types = objects.new_zeros(len(questions), dtype=torch.long)
        dots = model.pairs.dot(objects, scenes, types, vectors.unflatten(0, relations.shape))
        if model.ties:
            placed = placements(scenes.boxes).flatten(1, 2)
            dots = dots + model.ties.placement(placed, uses[1].view(relations.shape)).view_as(dots)
        return functional.logsigmoid(dots + (biases + PRIOR).view(*relations.shape, 1, 1))

    def concepts(self, questions: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        members = self._model.members[attributes]
        return members[:, : (members != NONE).sum(1).max()]

    def relations(self, questions: np.ndarray) -> np.ndarray:
        category = self._model.table.categories.index(ANY_RELATION)
        return self.concepts(questions, np.full_like(questions, category))

    def _objects(self, questions: np.ndarray) -> Tensor:
        return self.objects.index_select(0, upload(questions, self.objects.device))

    def _uses(self, operation: Operation, concepts: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        flat = upload(concepts.ravel(), self.objects.device)
        return torch.full_like(flat, OPERATIONS.index(operation)), flat, torch.zeros_like(flat)

    def _held(self, operation: Operation, questions: np.ndarray, concepts: np.ndarray) -> Tensor:
        """(S, K, N). Each distinct concept is scored on all the steps' objects in one product."""
        model = self._model
        distinct, places = np.unique(concepts, return_inverse=True)
        uses = self._uses(operation, distinct)
        vectors, biases = model.concepts(*uses)
        logits = dense(self._objects(questions), vectors, biases + PRIOR)
        if model.ties:
            labels = self._scenes.take(questions).vectors
            if operation is Operation.QUERY:
                tied = model.ties.of_answers(OPERATIONS.index(operation), labels, uses[1])
            else:
                scales, offsets = model.ties.of_uses(*uses)
                tied = scales * strength(dense(labels, model.ties.membership[uses[1]])) + offsets
            logits = logits + TIE_GAIN * tied
        if concepts.shape[1] != len(distinct) or (concepts != distinct).any():
            index = upload(places.reshape(concepts.shape), logits.device)
            logits = logits.gather(2, index[:, None].expand(-1, logits.shape[1], -1))
        return functional.logsigmoid(logits).mT
