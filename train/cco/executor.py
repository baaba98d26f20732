"""Runs a batch of different programs, one group of like steps at a time."""

import torch
from torch import Tensor

from scenemill.schema.program import SIGNATURES, Operation
from scenemill.store.examples import Column, Programs
from scenemill.train.cco.model import Cco
from scenemill.train.cco.steps import Steps, prepare_steps
from scenemill.train.reasoner.concepts.encoding import OPERATIONS, lacking
from scenemill.train.reasoner.concepts.table import FIRST_COMMON, NONE
from scenemill.train.reasoner.modeling.base import RULED_OUT, Outcome
from scenemill.train.reasoner.modeling.label_priors import strength
from scenemill.train.reasoner.modeling.placement import placements
from scenemill.train.reasoner.modeling.tensors import unit, upload
from scenemill.train.reasoner.scenes import SceneBatch


def execute(model: Cco, programs: Programs, scenes: SceneBatch) -> Outcome:
    """Runs program i on scene i."""
    logits = model.weights(programs, model.concepts.vectors)[:, 0] if model.weights else None
    run = _Run(model, scenes, len(programs.steps))
    words, owners = [], []
    for steps in prepare_steps(model, programs, scenes, logits):
        match SIGNATURES[steps.operation].output:
            case "objects":
                scores = run.objects(steps).masked_fill(steps.padding, RULED_OUT)
                run.scores = run.scores.index_copy(0, steps.rows, scores)
            case "truth":
                run.truths = run.truths.index_copy(0, steps.rows, run.truth(steps))
            case "word":
                words.append(run.word(steps))
                owners.append(steps.owners)
    roots = upload(programs.offsets[:-1], scenes.device)
    concepts = model.yes_or_no(run.truths.index_select(0, roots))
    if words:
        concepts = concepts.index_copy(0, torch.cat(owners), torch.cat(words))
    if model.settings.weigh_last_step and logits is not None:
        weighed = concepts * (1 + logits.index_select(0, roots))[:, None]
        concepts = torch.where(concepts > RULED_OUT / 2, weighed, concepts)
    answers = model.spelling(concepts, run.several)
    for asking, spellings in run.spellings:
        answers = answers.index_add(0, asking, spellings)
    return Outcome(answers, run.scores, logits)


class _Run:
    """The results so far, and the operations that add to them."""

    def __init__(self, model: Cco, scenes: SceneBatch, steps: int) -> None:
        self.model = model
        self.scores = model.itself.new_zeros(steps, scenes.width)
        self.truths = model.itself.new_zeros(steps)
        self.several = model.itself.new_zeros(len(scenes.rows))
        self.spellings: list[tuple[Tensor, Tensor]] = []  # questions, and what their answers gain
        self.diagonal = torch.eye(scenes.width, dtype=torch.bool, device=scenes.device)

    def objects(self, steps: Steps) -> Tensor:
        """(n, boxes): the step's own scores, merged with those of its first input."""
        match steps.operation:
            case Operation.SELECT | Operation.FILTER:
                own = (steps.concepts[:, None] @ steps.objects.mT)[:, 0] + steps.biases[:, None]
                if self.model.ties:
                    own = own + steps.label_scales[:, None] * strength(steps.label_probabilities)
            case Operation.RELATE_S | Operation.RELATE_AE:
                links = torch.where(self.diagonal, self.model.itself, self._links(steps))
                own = (links * self._attention(steps, 1)[:, None]).sum(2)
            case _:
                raise lacking("CCO", steps.operation)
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
                pooled, tied = self._pooled_pairs(steps, steps.codes[:, Column.CONCEPT, None])
                logits = ((pooled * steps.concepts).sum(1, True) + tied)[:, 0] + steps.biases
                if evidence := self.model.evidence:
                    return logits + evidence.of_inputs(self._input(steps, 0), self._input(steps, 1))
                return logits
            case Operation.SAME:
                # The mean cosine of unit vectors with their mean is the length of that mean.
                mean = _pool(self._attention(steps, 0), steps.objects)
                cosines = (mean * unit(mean)).sum(1)
            case Operation.QUERY_AE:
                cosines = self._cosines(steps, steps.objects)
            case _:
                raise lacking("CCO", steps.operation)
        alike = self.model.likeness(steps.operation, steps.codes[:, Column.CATEGORY], cosines)
        return alike * (1 - 2 * steps.codes[:, Column.NEGATED])

    def word(self, steps: Steps) -> Tensor:
        """(n, concepts), with every concept that cannot be the answer ruled out."""
        options = steps.codes[:, Column.FIRST_OPTION : Column.SECOND_OPTION + 1]
        scores = self.model.ruled_out(len(options))
        match steps.operation:
            case Operation.QUERY | Operation.QUERY_REL:
                members = self.model.members[steps.codes[:, Column.CATEGORY]]
                offered = torch.zeros_like(members).scatter(1, options, True)
                allowed = torch.where(options[:, :1] == NONE, members, offered)
                return torch.where(allowed, self._query(steps), scores)
            case Operation.CHOOSE:
                sides = torch.stack([self._verify(steps, 0), self._verify(steps, 1)], 1)
                return scores.scatter_reduce(1, options, sides, "amax")
            case Operation.COMMON:
                codes = self.model.common
                cosines = self._cosines(steps, steps.objects.unflatten(0, (len(codes), -1))).T
                alike = self.model.likeness(steps.operation, codes, cosines)
                scores[:, FIRST_COMMON : FIRST_COMMON + len(codes)] = alike
                return scores
        raise lacking("CCO", steps.operation)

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
        links = self.model.pairs.dot(*self._pairs(steps), steps.concepts[:, None])[:, 0]
        links = links + steps.biases[:, None, None]
        if ties := self.model.ties:
            placed = placements(steps.scenes.boxes).flatten(1, 2)
            tied = ties.placement(placed, steps.codes[:, Column.CONCEPT, None])
            links = links + tied.view_as(links)
        as_subject = steps.codes[:, Column.OPERATION] == OPERATIONS.index(Operation.RELATE_S)
        return torch.where(as_subject[:, None, None], links, links.mT)

    def _pairs(self, steps: Steps) -> tuple[Tensor, SceneBatch, Tensor]:
        return steps.objects, steps.scenes, steps.codes[:, Column.CATEGORY] - self.model.first_type

    def _pooled_pairs(self, steps: Steps, concepts: Tensor) -> tuple[Tensor, Tensor | float]:
        """The embedding (n, size) of the pair that is meant, and the ties (n, K) of relations."""
        weights = self._attention(steps, 0)[:, :, None] * self._attention(steps, 1)[:, None]
        weights = weights.masked_fill(self.diagonal, 0)
        pooled = unit(self.model.pairs.pool(*self._pairs(steps), weights))
        if not self.model.ties:
            return pooled, 0
        placed = weights.flatten(1)[:, None] @ placements(steps.scenes.boxes).flatten(1, 2)
        return pooled, self.model.ties.placement(placed, concepts)[..., 0]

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
            pooled, tied = self._pooled_pairs(steps, every[None])
            return torch.addmm(biases, pooled, vectors.T) + tied
        attention = self._attention(steps, 0)
        pooled = unit(_pool(attention, steps.objects))
        self.several = self.several.index_copy(0, steps.owners, pooled @ model.spelling.number)
        scores = torch.addmm(biases, pooled, vectors.T)
        if model.ties:
            labels = _pool(attention, steps.scenes.vectors)
            scores = scores + model.ties.of_answers(code, labels, every)
            scores = scores + model.ties.of_subjects(steps.subjects)
            if model.evidence:
                seen = steps.scenes.vectors.masked_fill(steps.padding[..., None], 0).amax(1)
                scores = scores + model.evidence.of_names(model.ties, seen)
                self.spellings.append((steps.owners, model.evidence.of_spellings(model.ties, seen)))
        return scores


def _pool(attention: Tensor, objects: Tensor) -> Tensor:
    return (attention[:, None] @ objects)[..., 0, :]
