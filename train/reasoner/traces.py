"""What a reasoner shows of itself."""

from typing import NamedTuple

from msgspec import Struct


class StepTrace(NamedTuple):
    """One step of a program. Only select, filter and relate have weights and scores."""

    logit: float | None  # of its weight; None where the model does not weigh steps
    weight: float | None
    scores: tuple[float, ...] | None  # one for each box of the scene; higher fits better


class Candidate(Struct, frozen=True):
    """An answer, and the reasoner's probability for it."""

    answer: str
    probability: float


class Trace(NamedTuple):
    """An answer, and the steps that led to it in the program's order."""

    answer: str
    steps: tuple[StepTrace, ...]
    candidates: tuple[Candidate, ...] = ()  # the likeliest answers, best first
