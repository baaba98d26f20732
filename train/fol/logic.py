"""The logic of ∇-FOL. It has no parameters, and all its values are log-probabilities.

In shapes, S counts the steps that run together, K their concepts and N the padded objects.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from scenemill.schema.program import SIGNATURES, Operation
from scenemill.store.examples import Column, Programs
from scenemill.train.fol.probability import IMPOSSIBLE, log_exists, log_not
from scenemill.train.reasoner.concepts.encoding import OPERATIONS, lacking
from scenemill.train.reasoner.concepts.table import NONE
from scenemill.train.reasoner.modeling.tensors import upload
from scenemill.train.reasoner.plan import plan_steps

Calibration = Callable[[Tensor, Tensor], Tensor]
"""From the rows of some steps (S,) and their attention (S, K, N) to a new attention."""


class VisualOracle(Protocol):
    """What is seen in the image of each question. Any code that it is given may be NONE."""

    present: Tensor  # (questions, N) False for padding
    dtype: torch.dtype
    name_attribute: int
    common_attributes: tuple[int, ...]  # the answers to "what do they have in common?"

    def named(self, questions: np.ndarray, names: np.ndarray) -> Tensor:
        """(S,), (S,) -> (S, N): whether each object goes by the name. NONE is any object's."""

    def holds(self, questions: np.ndarray, attributes: np.ndarray, concepts: np.ndarray) -> Tensor:
        """(S,), (S,), (S, 1) -> (S, 1, N): whether each object passes a filter or a check."""

    def unary(self, questions: np.ndarray, attributes: np.ndarray, concepts: np.ndarray) -> Tensor:
        """(S,), (S,), (S, K) -> (S, K, N): whether the attribute of each object is the concept."""

    def ranked(self, questions: np.ndarray, comparatives: np.ndarray) -> Tensor:
        """(S,), (S,) -> (S, N): higher for the object that is taller, younger, ..."""

    def binary(self, questions: np.ndarray, relations: np.ndarray) -> Tensor:
        """(S,), (S, K) -> (S, K, N subjects, N objects)."""

    def concepts(self, questions: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        """(S,), (S,) -> (S, K): the values that each attribute may have, padded with NONE."""

    def relations(self, questions: np.ndarray) -> np.ndarray:
        """(S,) -> (S, K): the relations that may hold, padded with NONE."""


class Choice(NamedTuple):
    """The result of steps that give a word."""

    operation: Operation
    rows: np.ndarray  # (S,)
    options: np.ndarray  # (S, K) concepts, or attributes for `common`; padded with NONE
    scores: Tensor  # (S, K)


class Verdicts(NamedTuple):
    """Each step's result, in the field for its kind."""

    attention: Tensor  # (steps, N)
    truth: Tensor  # (steps,)
    choices: list[Choice]


class _Group(NamedTuple):
    """Steps of one operation. What the oracle is asked stays on the host."""

    operation: Operation
    host_rows: np.ndarray
    questions: np.ndarray
    attributes: np.ndarray
    concepts: np.ndarray  # (S, 1)
    options: np.ndarray | None  # (S, 2)
    rows: Tensor
    owners: Tensor  # the questions again
    negated: Tensor
    inputs: Tensor  # (2, S) rows


def evaluate(
    programs: Programs, oracle: VisualOracle, calibrate: Calibration | None = None
) -> Verdicts:
    """Runs a batch of programs. Results are differentiable in what the oracle returns."""
    steps, questions = programs.steps, programs.owners
    logic = _Logic(oracle, calibrate, len(steps))
    has_options = steps[:, Column.FIRST_OPTION] != NONE
    # There are far more names than values of any attribute, so the two are not padded together.
    of_names = steps[:, Column.CATEGORY] == oracle.name_attribute
    kinds = 4 * steps[:, Column.OPERATION] + 2 * of_names + has_options
    for kind, rows, inputs in plan_steps(kinds, programs.input_rows):
        own = steps[rows]
        # An input that is absent reads the first row, and is not used.
        columns = [rows, questions[rows], own[:, Column.NEGATED], *inputs.clip(0).T]
        table = upload(np.stack(columns), oracle.present.device)
        options = own[:, Column.FIRST_OPTION : Column.SECOND_OPTION + 1] if kind % 2 else None
        asked = questions[rows], own[:, Column.CATEGORY], own[:, Column.CONCEPT, None], options
        placed = table[0], table[1], table[2].bool(), table[3:]
        logic.run(_Group(OPERATIONS[kind // 4], rows, *asked, *placed))
    return logic.verdicts


class _Logic:
    def __init__(self, oracle: VisualOracle, calibrate: Calibration | None, steps: int) -> None:
        self.oracle = oracle
        self.calibrate = calibrate
        self.padding = ~oracle.present
        size, device = oracle.present.shape[1], oracle.present.device
        self.itself = torch.eye(size, dtype=torch.bool, device=device)
        self.verdicts = Verdicts(
            torch.full((steps, size), IMPOSSIBLE, dtype=oracle.dtype, device=device),
            torch.full((steps,), IMPOSSIBLE, dtype=oracle.dtype, device=device),
            [],
        )

    def run(self, group: _Group) -> None:
        attention, truth, choices = self.verdicts
        first, second = (attention.index_select(0, side).unsqueeze(1) for side in group.inputs)
        match SIGNATURES[group.operation].output:
            case "objects":
                attention.index_copy_(0, group.rows, self._objects(group, first, second)[:, 0])
            case "truth":
                truth.index_copy_(0, group.rows, self._truth(group, first, second))
            case "word":
                options, scores = self._word(group, first, second)
                choices.append(Choice(group.operation, group.host_rows, options, scores))

    def _objects(self, group: _Group, first: Tensor, second: Tensor) -> Tensor:
        """(S, 1, N), as both inputs are. A check of an attribute or a relation begins here too."""
        match group.operation:
            case Operation.SELECT:
                named = self.oracle.named(group.questions, group.concepts[:, 0])
                return self._attend(group, named.unsqueeze(1))
            case Operation.FILTER | Operation.VERIFY:
                holds = self.oracle.holds(group.questions, group.attributes, group.concepts)
                return self._attend(group, first + _negate(holds, group.negated[:, None, None]))
            case Operation.RELATE_AE:
                values = self._values(group)
                pairs = log_exists(values[..., :, None] + values[..., None, :], 1).unsqueeze(1)
            case Operation.RELATE_S | Operation.VERIFY_REL:
                pairs = self.oracle.binary(group.questions, group.concepts)
            case Operation.RELATE_O:
                pairs = self.oracle.binary(group.questions, group.concepts).mT
            case _:
                raise lacking("∇-FOL", group.operation)
        return self._relate(group, first, pairs, second)

    def _truth(self, group: _Group, first: Tensor, second: Tensor) -> Tensor:
        match group.operation:
            case Operation.EXIST:
                return log_exists(first)[:, 0]
            case Operation.VERIFY | Operation.VERIFY_REL:
                return log_exists(self._objects(group, first, second))[:, 0]
            case Operation.SAME:
                return _negate(self._all_same(group, first), group.negated)
            case Operation.QUERY_AE:
                return _negate(self._two_same(group, first, second), group.negated)
            case Operation.INTERSECT:
                return self.verdicts.truth[group.inputs].sum(0)
            case Operation.UNION:
                return log_exists(self.verdicts.truth[group.inputs], 0)
        raise lacking("∇-FOL", group.operation)

    def _word(self, group: _Group, first: Tensor, second: Tensor) -> tuple[np.ndarray, Tensor]:
        oracle, options = self.oracle, group.options
        match group.operation:
            case Operation.QUERY:
                return self._query(group, first)
            case Operation.CHOOSE:
                ranks = oracle.ranked(group.questions, group.concepts[:, 0]).unsqueeze(1)
                either = log_exists(torch.stack([first, second]), 0)
                return self._query(_asking(group, oracle.name_attribute), either + ranks)
            case Operation.QUERY_REL:
                options = oracle.relations(group.questions) if options is None else options
                related = self._relate(
                    group, first, oracle.binary(group.questions, options), second
                )
                return options, _without_padding(log_exists(related), options)
            case Operation.COMMON:
                asked = [_asking(group, attribute) for attribute in oracle.common_attributes]
                scores = torch.stack([self._two_same(one, first, second) for one in asked], 1)
                return np.stack([one.attributes for one in asked], 1), scores
        raise lacking("∇-FOL", group.operation)

    def _query(self, group: _Group, objects: Tensor) -> tuple[np.ndarray, Tensor]:
        options = self._domain(group) if group.options is None else group.options
        attention = self._attend(group, objects + self._unary(group, options))
        return options, _without_padding(log_exists(attention), options)

    def _unary(self, group: _Group, concepts: np.ndarray) -> Tensor:
        return self.oracle.unary(group.questions, group.attributes, concepts)

    def _domain(self, group: _Group) -> np.ndarray:
        return self.oracle.concepts(group.questions, group.attributes)

    def _values(self, group: _Group) -> Tensor:
        """(S, K, N): whether each object has each value of the step's attribute."""
        domain = self._domain(group)
        return _without_padding(self._unary(group, domain), domain[..., None])

    def _attend(self, group: _Group, attention: Tensor) -> Tensor:
        if self.calibrate:
            attention = self.calibrate(group.rows, attention)
        return attention.masked_fill(self.padding[group.owners, None], IMPOSSIBLE)

    def _relate(self, group: _Group, objects: Tensor, pairs: Tensor, others: Tensor) -> Tensor:
        """(S, K, N): those of the objects that are paired with one of the others."""
        paired = pairs.masked_fill(self.itself, IMPOSSIBLE) + others.unsqueeze(2)
        return self._attend(group, objects + log_exists(paired))

    def _all_same(self, group: _Group, objects: Tensor) -> Tensor:
        domain = self._domain(group)
        exceptions = objects + log_not(self._unary(group, domain))
        return log_exists(_without_padding(log_not(exceptions).sum(2), domain))

    def _two_same(self, group: _Group, first: Tensor, second: Tensor) -> Tensor:
        values = self._values(group)
        return log_exists(log_exists(first + values) + log_exists(second + values))


def _asking(group: _Group, attribute: int) -> _Group:
    return group._replace(attributes=np.full_like(group.attributes, attribute))


def _negate(p: Tensor, negated: Tensor) -> Tensor:
    return torch.where(negated, log_not(p), p)


def _without_padding(p: Tensor, concepts: np.ndarray) -> Tensor:
    return p.masked_fill(upload(concepts == NONE, p.device).bool(), IMPOSSIBLE)
