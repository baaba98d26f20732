"""The order in which the steps of a whole batch of programs run."""

from typing import NamedTuple

import numpy as np

NO_INPUT = -1


class Group(NamedTuple):
    """Steps of one kind whose inputs are all ready, so that they can run as one."""

    kind: int
    rows: np.ndarray  # (n,) ascending
    inputs: np.ndarray  # (n, 2) rows, or NO_INPUT


def plan_steps(kinds: np.ndarray, inputs: np.ndarray) -> list[Group]:
    """Groups steps by depth and kind. Every step comes in a later group than its inputs.

    The steps of all programs are rows of one list. `kinds` (steps,) holds any non-negative codes;
    `inputs` (steps, 2) holds rows of that list, or NO_INPUT.
    """
    if not len(kinds):
        return []
    depths = _depths(inputs)
    keys = (depths.max() - depths) * (int(kinds.max()) + 1) + kinds
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [Group(int(kinds[rows[0]]), rows, inputs[rows]) for rows in groups]


def _depths(inputs: np.ndarray) -> np.ndarray:
    """Each step's longest distance from its answer; steps without inputs lie deepest of all.

    Counting from the answer puts all last steps, which are of many kinds, at a single depth.
    """
    depths = np.zeros(len(inputs), np.int64)
    reached = inputs[inputs != NO_INPUT]
    depth = 0
    while len(reached):
        depth += 1
        depths[reached] = depth
        below = inputs[reached]
        reached = below[below != NO_INPUT]
    depths[(inputs == NO_INPUT).all(axis=1)] = depth
    return depths
