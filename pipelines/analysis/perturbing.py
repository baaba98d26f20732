"""Perturbed questions: the steps that the reasoner weighs least are taken out."""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scenemill.parse.generator.writer import QuestionWriter
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.schema.errors import InputError
from scenemill.schema.program import Program
from scenemill.schema.question import Question
from scenemill.train.evaluate.shortening import (
    Semantic,
    gold_program,
    removable_steps,
    shorten,
    vanishing_points,
)

SHARES = (0, 14, 31, 70, 90, 100)
"""The percentages of the removable steps that the CCO paper's thresholds remove."""
NO_WEIGHTS = (
    "this run's reasoner does not weigh its steps, so it cannot say which to remove; "
    'that takes CCO with reasoner.merges = "calibrated"'
)


class Cut(NamedTuple):
    """Removes each step whose weight's logit lies below `threshold`."""

    threshold: float
    share: int | None = None  # the percentage that the threshold was chosen to remove

    @property
    def name(self) -> str:
        return f"threshold_{self.threshold:g}" if self.share is None else f"share_{self.share}"


THRESHOLDS = tuple(map(Cut, (-math.inf, -2, -1, -0.5, 0, math.inf)))
"""The paper's, which suit only the scale of its own model's logits."""


class Variant(NamedTuple):
    """A question after one cut. `program` is empty if it has none that can be read."""

    text: str
    semantic: Semantic
    program: Program


class Perturber:
    """Raises InputError if the run's reasoner does not weigh its steps."""

    def __init__(self, run: TrainedRun) -> None:
        if not run.answerer.weighs_steps:
            raise InputError(f"{run.folder}: {NO_WEIGHTS}")
        self._answerer = run.answerer
        self._writer = QuestionWriter.load(run.output("parser").folder)

    def cuts_by_share(self, batches: Iterable[Sequence[Question]]) -> list[Cut]:
        """The cuts that remove each of `SHARES` of these questions' removable steps."""
        points = array("d")
        for questions in batches:
            for original, logits in self._weighed(questions):
                points.extend(vanishing_points(original.semantic, logits) if logits else ())
        ranked = np.append(np.sort(points), math.inf)
        return [
            Cut(float(ranked[round(len(points) * share / 100)]) if share else -math.inf, share)
            for share in SHARES
        ]

    def variants(self, questions: Sequence[Question], cuts: Sequence[Cut]) -> list[list[Variant]]:
        """For each question, a variant for each cut, of which the first must remove nothing.

        A changed one is worded anew.
        """
        found = [_shortened(*weighed, cuts) for weighed in self._weighed(questions)]
        changed = list({v.program: None for row in found for v in row if v is not row[0]})
        texts = dict(zip(changed, self._writer.write(changed), strict=True))
        return [[v if v is r[0] else v._replace(text=texts[v.program]) for v in r] for r in found]

    def _weighed(self, questions: Sequence[Question]) -> Iterator[tuple[Variant, dict[int, float]]]:
        """Each question, with the logits of its removable steps by their index in `semantic`."""
        programs = [gold_program(question.semantic) for question in questions]
        logits = self._answerer.weight_logits(programs)
        for question, program in zip(questions, programs, strict=True):
            steps = removable_steps(question.semantic, program) if program else {}
            own = {index: logits[program][position] for index, position in steps.items()}
            yield Variant(question.text, question.semantic, program), own


def _shortened(original: Variant, logits: dict[int, float], cuts: Sequence[Cut]) -> list[Variant]:
    removals = [frozenset(i for i in logits if logits[i] < cut.threshold) for cut in cuts]
    variants = {frozenset[int](): original}
    for removed in set(removals) - variants.keys():
        semantic = shorten(original.semantic, removed)
        variants[removed] = Variant("", semantic, gold_program(semantic))
    return [variants[removed] for removed in removals]
