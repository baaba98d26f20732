"""Perturbed questions: the steps that the reasoner weighs least are taken out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scenemill.parse.generator.writer import QuestionWriter
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.schema.errors import InputError
from scenemill.schema.program import Node, Operation, Program, linearize
from scenemill.schema.question import Question
from scenemill.schema.scene import Scene
from scenemill.train.evaluate.shortening import Semantic, gold_program, removable_steps, shorten
from scenemill.train.reasoner.answering import Answerer

THRESHOLDS = (-math.inf, -2, -1, -0.5, 0, math.inf)
"""A step is removed when the logit of its weight lies below one of these."""
NO_WEIGHTS = (
    "this run's reasoner does not weigh its steps, so it cannot say which to remove; "
    'that takes CCO with reasoner.merges = "calibrated"'
)


class Variant(NamedTuple):
    """A question at one threshold. `program` is empty if it has none that can be read."""

    text: str
    semantic: Semantic
    program: Program


def weighs_steps(answerer: Answerer) -> bool:
    """Whether the reasoner can say which steps to remove."""
    probe = linearize(Node(Operation.EXIST, inputs=(Node(Operation.SELECT),)))
    return _logits(answerer, [probe])[probe][1] is not None


class Perturber:
    """Raises InputError if the run's reasoner does not weigh its steps."""

    def __init__(self, run: TrainedRun) -> None:
        if not weighs_steps(run.answerer):
            raise InputError(f"{run.folder}: {NO_WEIGHTS}")
        self._answerer = run.answerer
        self._writer = QuestionWriter.load(run.output("parser").folder)

    def variants(self, questions: Sequence[Question]) -> list[list[Variant]]:
        """For each question, one variant for each threshold. A changed one is worded anew."""
        programs = [gold_program(question.semantic) for question in questions]
        logits = _logits(self._answerer, programs)
        found = [
            _shortened(Variant(question.text, question.semantic, program), logits[program])
            for question, program in zip(questions, programs, strict=True)
        ]
        changed = list({v.program: None for row in found for v in row if v is not row[0]})
        texts = dict(zip(changed, self._writer.write(changed), strict=True))
        return [[v if v is r[0] else v._replace(text=texts[v.program]) for v in r] for r in found]


def _logits(answerer: Answerer, programs: Sequence[Program]) -> dict[Program, list[float | None]]:
    # Weights follow from the program alone, so a scene with no boxes serves for every image.
    blank = Scene("", 1, 1, np.empty((0, 4)), np.empty(0), np.empty((0, answerer.layout.size)))
    distinct = list(dict.fromkeys(programs))
    traces = answerer.trace(distinct, [blank] * len(distinct))
    return {p: [s.logit for s in t.steps] for p, t in zip(distinct, traces, strict=True)}


def _shortened(original: Variant, logits: list[float | None]) -> list[Variant]:
    steps = removable_steps(original.semantic, original.program) if original.program else {}
    variants = []
    for threshold in THRESHOLDS:
        removed = {i for i, position in steps.items() if (logits[position] or 0) < threshold}
        if removed:
            semantic = shorten(original.semantic, removed)
            variants.append(Variant("", semantic, gold_program(semantic)))
        else:
            variants.append(original)
    return variants
