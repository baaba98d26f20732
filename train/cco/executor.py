"""Runs a batch of different programs, one group of like steps at a time."""

from typing import NamedTuple

import torch
from torch import Tensor

from scenemill.schema.program import SIGNATURES, Operation
from scenemill.store.examples import Column, Programs
from scenemill.train.cco.mapping import Pairs, unit
from scenemill.train.cco.model import Cco
from scenemill.train.cco.steps import Steps, prepare_steps
from scenemill.train.cco.ties import strength
from scenemill.train.reasoner.concepts import COMMON_CATEGORIES, FIRST_COMMON, NO, NONE, YES
from scenemill.train.reasoner.encoding import OPERATIONS
from scenemill.train.reasoner.scenes import SceneBatch

RULED_OUT = -1e9
"""The score of padding, and of an answer that the question does not allow."""


class Outcome(NamedTuple):
    """The answers' scores, and what led to them. Steps are in the order of `programs.steps`."""

    logits: Tensor  # (questions, answers)
    weights: Tensor  # (steps,); they act in select, filter and relate
    scores: Tensor  # (steps, boxes), of the steps that give objects
    truths: Tensor  # (steps,) logits, of the steps that give yes or no


def execute(model: Cco, programs: Programs, scenes: SceneBatch) -> Outcome:
    """Runs program i on scene i."""
    groups, weights = prepare_steps(model, programs, scenes)
    run = _Run(model, scenes, len(weights))
    words, owners = [], []
    for steps in groups:
        match SIGNATURES[steps.operation].output:
            case "objects":
                scores = run.objects(steps).masked_fill(~steps.present, RULED_OUT)
                run.scores = run.scores.index_copy(0, steps.rows, scores)
            case "truth":
                run.truths = run.truths.index_copy(0, steps.rows, run.truth(steps))
            case "word":
                words.append(run.word(steps))
                owners.append(steps.owners)
    # Against a fixed zero for no, cross entropy is the binary cross entropy of yes.
    concepts = run.ruled_out(len(programs))
    concepts[:, NO] = 0
    concepts[:, YES] = run.truths[torch.as_tensor(programs.offsets[:-1], device=weights.device)]
    if words:
        concepts = concepts.index_copy(0, torch.cat(owners), torch.cat(words))
    return Outcome(model.spelling(concepts, run.several), weights, run.scores, run.truths)


class _Run:
    """The results so far, and the operations that add to them."""

    def __init__(self, model: Cco, scenes: SceneBatch, steps: int) -> None:
        self.model, self.scenes = model, scenes
        questions, boxes = scenes.present.shape
        self.scores = scenes.vectors.new_zeros(steps, boxes)
        self.truths = scenes.vectors.new_zeros(steps)
        self.several = scenes.vectors.new_zeros(questions)
        self.diagonal = torch.eye(boxes, dtype=torch.bool, device=scenes.present.device)

    def objects(self, steps: Steps) -> Tensor:
        """(n, boxes): the step's own scores, merged with those of its first input."""
        if steps.operation in (Operation.SELECT, Operation.FILTER):
            own = (steps.objects @ steps.concepts[:, :, None])[:, :, 0] + steps.biases[:, None]
            own = own + steps.label_scales[:, None] * strength(steps.label_probabilities)
        else:
            links = torch.where(self.diagonal, self.model.itself, self._links(steps))
            own = (links * self._attention(steps, 1)[:, None]).sum(2)
        own = steps.weights[:, None] * own
        if steps.operation is Operation.SELECT:
            return own
        return own + self._input(steps, 0) * (1 if self.model.weights else 0.5)

    def truth(self, steps: Steps) -> Tensor:
        """(n,) logits of yes."""
        match steps.operation:
            case Operation.EXIST:
                return self._input(steps, 0).amax(1)
            case Operation.INTERSECT:
                return self.truths[steps.inputs].amin(1)
            case Operation.UNION:
                return self.truths[steps.inputs].amax(1)
            case Operation.VERIFY:
                return self._verify(steps, 0)
            case Operation.VERIFY_REL:
                return (self._pooled_pairs(steps) * steps.concepts).sum(1) + steps.biases
            case Operation.SAME:
                # The mean cosine of unit vectors with their mean is the length of that mean.
                mean = _pool(self._attention(steps, 0), steps.objects)
                cosines = (mean * unit(mean)).sum(1)
            case _:
                cosines = self._cosines(steps, steps.objects)
        alike = self.model.likeness(steps.operation, steps.codes[:, Column.CATEGORY], cosines)
        return alike * (1 - 2 * steps.codes[:, Column.NEGATED])

    def word(self, steps: Steps) -> Tensor:
        """(n, concepts), with every concept that cannot be the answer ruled out."""
        options = steps.codes[:, Column.FIRST_OPTION : Column.SECOND_OPTION + 1]
        scores = self.ruled_out(len(options))
        if steps.operation is Operation.CHOOSE:
            sides = torch.stack([self._verify(steps, 0), self._verify(steps, 1)], 1)
            return scores.scatter_reduce(1, options, sides, "amax")
        if steps.operation is Operation.COMMON:
            codes = [self.model.table.categories.index(name) for name in COMMON_CATEGORIES]
            cosines = self._cosines(steps, steps.objects.unflatten(0, (len(codes), -1))).T
            alike = self.model.likeness(steps.operation, options.new_tensor(codes), cosines)
            scores[:, FIRST_COMMON : FIRST_COMMON + len(codes)] = alike
            return scores
        members = self.model.members[steps.codes[:, Column.CATEGORY]]
        offered = torch.zeros_like(members).scatter(1, options, True)
        allowed = torch.where(options[:, :1] == NONE, members, offered)
        return torch.where(allowed, self._query(steps), scores)

    def ruled_out(self, count: int) -> Tensor:
        return self.scores.new_full((count, len(self.model.table.concepts)), RULED_OUT)

    def _input(self, steps: Steps, side: int) -> Tensor:
        return self.scores.index_select(0, steps.inputs[:, side])

    def _attention(self, steps: Steps, side: int) -> Tensor:
        return self._input(steps, side).softmax(1)

    def _links(self, steps: Steps) -> Tensor:
        """(n, boxes, boxes): how well an object of the first input goes with one of the second."""
        if steps.operation is Operation.RELATE_AE:
            categories = steps.codes[:, Column.CATEGORY, None, None]
            cosines = steps.objects @ steps.objects.mT
            return self.model.likeness(steps.operation, categories, cosines)
        links = self._pairs(steps).dot(steps.concepts) + steps.biases[:, None, None]
        as_subject = steps.codes[:, Column.OPERATION] == OPERATIONS.index(Operation.RELATE_S)
        return torch.where(as_subject[:, None, None], links, links.mT)

    def _pairs(self, steps: Steps) -> Pairs:
        boxes = self.scenes.boxes[steps.owners]
        return self.model.pairs(steps.objects, boxes, steps.codes[:, Column.CATEGORY])

    def _pooled_pairs(self, steps: Steps) -> Tensor:
        weights = self._attention(steps, 0)[:, :, None] * self._attention(steps, 1)[:, None]
        return unit(self._pairs(steps).pool(weights.masked_fill(self.diagonal, 0)))

    def _verify(self, steps: Steps, side: int) -> Tensor:
        attention = self._attention(steps, side)
        similarity = (unit(_pool(attention, steps.objects)) * steps.concepts).sum(1)
        labels = strength((attention * steps.label_probabilities).sum(1))
        return similarity + steps.biases + steps.label_scales * labels

    def _cosines(self, steps: Steps, objects: Tensor) -> Tensor:
        first, second = (unit(_pool(self._attention(steps, side), objects)) for side in (0, 1))
        return (first * second).sum(-1)

    def _query(self, steps: Steps) -> Tensor:
        model, code = self.model, OPERATIONS.index(steps.operation)
        every = torch.arange(len(model.table.concepts), device=self.scores.device)
        vectors, biases = model.concepts(torch.full_like(every, code), every, every * 0)
        if steps.operation is Operation.QUERY_REL:
            return torch.addmm(biases, self._pooled_pairs(steps), vectors.T)
        attention = self._attention(steps, 0)
        pooled = unit(_pool(attention, steps.objects))
        self.several = self.several.index_copy(0, steps.owners, pooled @ model.spelling.number)
        scores = torch.addmm(biases, pooled, vectors.T)
        if model.ties:
            labels = _pool(attention, self.scenes.vectors.index_select(0, steps.owners))
            scores = scores + model.ties.of_answers(code, labels)
        return scores


def _pool(attention: Tensor, objects: Tensor) -> Tensor:
    return (attention[:, None] @ objects)[..., 0, :]
