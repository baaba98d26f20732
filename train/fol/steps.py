"""A batch of programs as integer arrays."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from scenemill.schema.program import Operation, Program
from scenemill.train.reasoner.plan import NO_INPUT

NONE = -1
"""The code of no attribute and of no concept."""
OPERATIONS = tuple(Operation)

_OPERATION_CODES = {operation: code for code, operation in enumerate(OPERATIONS)}


class Steps(NamedTuple):
    """The steps of all programs are rows of one list, each program's in their own order."""

    questions: np.ndarray  # (steps,) the position of its program in the batch
    operations: np.ndarray  # (steps,) positions in OPERATIONS
    attributes: np.ndarray  # (steps,)
    negated: np.ndarray  # (steps,) bool
    concepts: np.ndarray  # (steps, 2)
    inputs: np.ndarray  # (steps, 2) rows, or NO_INPUT


def encode_programs(programs: Sequence[Program], code: Callable[[str], int]) -> Steps:
    """`code` gives the oracle's number for an attribute or a concept."""
    rows: list[tuple[int, ...]] = []
    for question, program in enumerate(programs):
        start = len(rows)
        for step in program:
            operation = _OPERATION_CODES[step.operation]
            attribute = code(step.attribute) if step.attribute else NONE
            concepts = (*map(code, step.concepts), NONE, NONE)[:2]
            inputs = (*[start + index for index in step.inputs], NO_INPUT, NO_INPUT)[:2]
            rows.append((question, operation, attribute, step.negated, *concepts, *inputs))
    table = np.array(rows, np.int64).reshape(-1, 8)
    questions, operations, attributes, negated = table[:, :4].T
    return Steps(questions, operations, attributes, negated == 1, table[:, 4:6], table[:, 6:])
