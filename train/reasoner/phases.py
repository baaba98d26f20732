"""The phases of a reasoner's training: which questions it learns from, and in what order."""

from typing import NamedTuple

import numpy as np

from scenemill.schema.program import MAX_STEPS, Operation
from scenemill.store.examples import Column, Examples
from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from scenemill.train.reasoner.settings import ReasonerSettings

_CURRICULUM_STEPS = (2, 3, 4, 5, 6, 7, MAX_STEPS)
_RATE_AFTER_CURRICULUM = 0.1


class Phase(NamedTuple):
    """One run of the optimizer's schedule."""

    name: str
    chosen: np.ndarray  # a mask over the training examples
    epochs: int
    rate_factor: float = 1
    calibrating: bool = False  # so only ∇-FOL's calibration learns


def phases_of(train: Examples, settings: ReasonerSettings) -> list[Phase]:
    """Any curriculum and pretraining, then the balanced questions, then any calibration."""
    phases = []
    if epochs := settings.curriculum_epochs:
        stages = enumerate(_curriculum(train))
        phases += [Phase(f"curriculum-{n}", stage, epochs) for n, stage in stages]
    if epochs := settings.pretraining_epochs:
        phases.append(Phase("pretraining", np.ones_like(train.balanced), epochs))
    rate_factor = _RATE_AFTER_CURRICULUM if settings.curriculum_epochs else 1
    phases.append(Phase("balanced", train.balanced, settings.epochs, rate_factor))
    if settings.top_down and (epochs := settings.calibration_epochs):
        phases.append(Phase("calibration", train.balanced, epochs, calibrating=True))
    return phases


def _curriculum(train: Examples) -> list[np.ndarray]:
    """Masks from "is there a dog?" to all questions, less any stage that adds none."""
    programs = train.programs
    exists = programs.steps[programs.offsets[:-1], Column.OPERATION] == OPERATIONS.index(
        Operation.EXIST
    )
    stages = [programs.lengths <= most for most in _CURRICULUM_STEPS]
    by_size = {int(stage.sum()): stage for stage in (stages[0] & exists, *stages)}
    return [stage for size, stage in by_size.items() if size]
