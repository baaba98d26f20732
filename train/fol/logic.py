"""The logic of ∇-FOL. It has no parameters, and all its values are log-probabilities.

In shapes, S counts the steps that run together, K their concepts and N the padded objects.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from scenemill.schema.program import Operation
from scenemill.train.fol.probability import IMPOSSIBLE, log_exists, log_not
from scenemill.train.fol.steps import NONE, OPERATIONS, Steps
from scenemill.train.reasoner.plan import plan_steps

Calibration = Callable[[Tensor, Tensor], Tensor]
"""From the rows of some steps (S,) and their attention (S, K, N) to a new attention."""


class VisualOracle(Protocol):
    """What is seen in the image of each question. Any code that it is given may be NONE."""

    present: Tensor  # (questions, N) False for padding
    name_attribute: int
    common_attributes: tuple[int, ...]  # the answers to "what do they have in common?"

    def named(self, questions: Tensor, names: Tensor) -> Tensor:
        """(S,), (S,) -> (S, N): whether each object goes by the name. NONE is any object's."""

    def unary(self, questions: Tensor, attributes: Tensor, concepts: Tensor) -> Tensor:
        """(S,), (S,), (S, K) -> (S, K, N): whether the attribute of each object is the concept."""

    def ranked(self, questions: Tensor, comparatives: Tensor) -> Tensor:
        """(S,), (S,) -> (S, N): higher for the object that is taller, younger, ..."""

    def binary(self, questions: Tensor, relations: Tensor) -> Tensor:
        """(S,), (S, K) -> (S, K, N subjects, N objects)."""

    def concepts(self, questions: Tensor, attributes: Tensor) -> Tensor:
        """(S,), (S,) -> (S, K): the values that each attribute may have, padded with NONE."""

    def relations(self, questions: Tensor) -> Tensor:
        """(S,) -> (S, K): the relations that may hold, padded with NONE."""


class Choice(NamedTuple):
    """The result of steps that give a word."""

    rows: Tensor  # (S,)
    options: Tensor  # (S, K) concepts, or attributes for `common`; padded with NONE
    scores: Tensor  # (S, K)


class Verdicts(NamedTuple):
    """Each step's result, in the field for its kind."""

    attention: Tensor  # (steps, N)
    truth: Tensor  # (steps,)
    choices: list[Choice]


class _Group(NamedTuple):
    """Steps of one operation, with the fields of `Steps`."""

    rows: Tensor
    questions: Tensor
    attributes: Tensor
    concepts: Tensor
    negated: Tensor
    inputs: Tensor


def evaluate(steps: Steps, oracle: VisualOracle, calibrate: Calibration | None = None) -> Verdicts:
    """Runs a batch of programs. Results are differentiable in what the oracle returns."""
    device = oracle.present.device
    fields = (steps.questions, steps.attributes, steps.concepts, steps.negated, steps.inputs)
    columns = [torch.as_tensor(field, device=device) for field in fields]
    logic = _Logic(oracle, calibrate, len(steps.operations))
    has_options = steps.concepts[:, 1] != NONE
    for planned in plan_steps(2 * steps.operations + has_options, steps.inputs):
        rows = torch.as_tensor(planned.rows, device=device)
        group = _Group(rows, *(column[rows] for column in columns))
        logic.run(OPERATIONS[planned.kind // 2], group, has_options=bool(planned.kind % 2))
    return logic.verdicts


class _Logic:
    def __init__(self, oracle: VisualOracle, calibrate: Calibration | None, steps: int) -> None:
        self.oracle = oracle
        self.calibrate = calibrate
        size, device = oracle.present.shape[1], oracle.present.device
        self.itself = torch.eye(size, dtype=torch.bool, device=device)
        self.verdicts = Verdicts(
            torch.full((steps, size), IMPOSSIBLE, device=device),
            torch.full((steps,), IMPOSSIBLE, device=device),
            [],
        )

    def run(self, operation: Operation, group: _Group, has_options: bool) -> None:
        oracle, (attention, truth, _) = self.oracle, self.verdicts
        rows, concept = group.rows, group.concepts[:, :1]
        # An input that is absent reads the last row, and is not used.
        first, second = attention[group.inputs].unsqueeze(2).unbind(1)  # (S, 1, N) each
        match operation:
            case Operation.SELECT:
                named = oracle.named(group.questions, concept[:, 0]).unsqueeze(1)
                attention[rows] = self._attend(group, named)[:, 0]
            case Operation.FILTER:
                attention[rows] = self._filter(group, first)[:, 0]
            case Operation.RELATE_S | Operation.RELATE_O:
                pairs = oracle.binary(group.questions, concept)
                pairs = pairs if operation == Operation.RELATE_S else pairs.mT
                attention[rows] = self._relate(group, first, pairs, second)[:, 0]
            case Operation.RELATE_AE:
                values = self._values(group)
                pairs = log_exists(values[..., :, None] + values[..., None, :], 1).unsqueeze(1)
                attention[rows] = self._relate(group, first, pairs, second)[:, 0]
            case Operation.EXIST:
                truth[rows] = log_exists(first)[:, 0]
            case Operation.VERIFY:
                truth[rows] = log_exists(self._filter(group, first))[:, 0]
            case Operation.VERIFY_REL:
                pairs = oracle.binary(group.questions, concept)
                truth[rows] = log_exists(self._relate(group, first, pairs, second))[:, 0]
            case Operation.SAME:
                truth[rows] = _negate(self._all_same(group, first), group.negated)
            case Operation.QUERY_AE:
                truth[rows] = _negate(self._two_same(group, first, second), group.negated)
            case Operation.INTERSECT:
                truth[rows] = truth[group.inputs].sum(1)
            case Operation.UNION:
                truth[rows] = log_exists(truth[group.inputs])
            case Operation.QUERY:
                self._query(group, first, group.concepts if has_options else self._domain(group))
            case Operation.QUERY_REL:
                options = group.concepts if has_options else oracle.relations(group.questions)
                pairs = oracle.binary(group.questions, options)
                self._offer(group, options, log_exists(self._relate(group, first, pairs, second)))
            case Operation.CHOOSE:
                either = log_exists(torch.stack([first, second]), 0)
                winners = either + oracle.ranked(group.questions, concept[:, 0]).unsqueeze(1)
                naming = _asking(group, oracle.name_attribute)
                self._query(naming, winners, self._domain(naming))
            case Operation.COMMON:
                asked = [_asking(group, attribute) for attribute in oracle.common_attributes]
                scores = torch.stack([self._two_same(one, first, second) for one in asked], 1)
                self._offer(group, torch.stack([one.attributes for one in asked], 1), scores)

    def _unary(self, group: _Group, concepts: Tensor) -> Tensor:
        return self.oracle.unary(group.questions, group.attributes, concepts)

    def _domain(self, group: _Group) -> Tensor:
        return self.oracle.concepts(group.questions, group.attributes)

    def _values(self, group: _Group) -> Tensor:
        """(S, K, N): whether each object has each value of the step's attribute."""
        domain = self._domain(group)
        return self._unary(group, domain).masked_fill((domain == NONE)[..., None], IMPOSSIBLE)

    def _attend(self, group: _Group, attention: Tensor) -> Tensor:
        if self.calibrate:
            attention = self.calibrate(group.rows, attention)
        return attention.masked_fill(~self.oracle.present[group.questions, None], IMPOSSIBLE)

    def _filter(self, group: _Group, objects: Tensor) -> Tensor:
        holds = self._unary(group, group.concepts[:, :1])
        return self._attend(group, objects + _negate(holds, group.negated[:, None, None]))

    def _relate(self, group: _Group, objects: Tensor, pairs: Tensor, others: Tensor) -> Tensor:
        """(S, K, N): those of the objects that are paired with one of the others."""
        paired = pairs.masked_fill(self.itself, IMPOSSIBLE) + others.unsqueeze(2)
        return self._attend(group, objects + log_exists(paired))

    def _all_same(self, group: _Group, objects: Tensor) -> Tensor:
        domain = self._domain(group)
        exceptions = objects + log_not(self._unary(group, domain))
        return log_exists(log_not(exceptions).sum(2).masked_fill(domain == NONE, IMPOSSIBLE))

    def _two_same(self, group: _Group, first: Tensor, second: Tensor) -> Tensor:
        values = self._values(group)
        return log_exists(log_exists(first + values) + log_exists(second + values))

    def _query(self, group: _Group, objects: Tensor, options: Tensor) -> None:
        attention = self._attend(group, objects + self._unary(group, options))
        self._offer(group, options, log_exists(attention))

    def _offer(self, group: _Group, options: Tensor, scores: Tensor) -> None:
        scores = scores.masked_fill(options == NONE, IMPOSSIBLE)
        self.verdicts.choices.append(Choice(group.rows, options, scores))


def _asking(group: _Group, attribute: int) -> _Group:
    return group._replace(attributes=torch.full_like(group.attributes, attribute))


def _negate(p: Tensor, negated: Tensor) -> Tensor:
    return torch.where(negated, log_not(p), p)
