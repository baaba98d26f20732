"""A trace as people read it: steps in the order in which they run, each with its best boxes."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from scenemill.display.tables import html_table
from scenemill.schema.graph import Box
from scenemill.schema.program import Program, describe
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary
from scenemill.train.reasoner.traces import Candidate, Trace

BEST_BOXES = 3


class RankedBox(Struct):
    """A box of the scene, as one step sees it."""

    label: str  # what the detector takes it for
    box: Box
    score: float
    share: float  # of the step's attention, which is the softmax of its scores


class ExplainedStep(Struct):
    """Steps are numbered from 1. Only one that gives objects has boxes, and perhaps a weight."""

    number: int
    step: str
    inputs: tuple[int, ...]
    weight: float | None
    boxes: list[RankedBox]


class Explanation(Struct):
    """An answer and why it was given, or else why the question was declined."""

    question: str
    answer: str | None
    program: str
    confidence: float  # the parser's probability of that program
    steps: list[ExplainedStep]
    probability: float | None = None  # the reasoner's, of the answer
    alternatives: list[Candidate] = []  # the runners-up; if declined, the best guess comes first
    declined: str | None = None  # the reason

    def _repr_html_(self) -> str:
        rows = [
            (step.number, step.step, ", ".join(f"{b.label} {b.share:.0%}" for b in step.boxes))
            for step in self.steps
        ]
        outcome = self.answer or f"declined: {self.declined}"
        return html_table(f"{self.question} → {outcome}", ("", "step", "best boxes"), rows)


def explain(
    question: str,
    parsed: tuple[Program, float],
    trace: Trace,
    scene: Scene,
    labels: list[str],
    declined: str | None = None,
) -> Explanation:
    """`parsed` is a program with its confidence. `labels` has one for each box of the scene."""
    program, confidence = parsed
    numbers = {position: n for n, position in enumerate(dict.fromkeys(_run_order(program, 0)), 1)}
    steps = [
        ExplainedStep(
            number,
            describe((replace(program[position], inputs=()),)),
            tuple(numbers[index] for index in program[position].inputs),
            trace.steps[position].weight,
            _best_boxes(trace.steps[position].scores, scene, labels),
        )
        for position, number in numbers.items()
    ]
    own = next(
        (c for c in trace.candidates if c.answer == trace.answer), Candidate(trace.answer, 0)
    )
    others = [candidate for candidate in trace.candidates if candidate is not own]
    found = Explanation(question, own.answer, describe(program), confidence, steps)
    if declined:
        return replace(found, answer=None, alternatives=[own, *others], declined=declined)
    return replace(found, probability=own.probability, alternatives=others)


def box_labels(scene: Scene, vocabulary: Vocabulary | None) -> list[str]:
    """Each box's likeliest attribute and class. Visual vectors come with no vocabulary."""
    if vocabulary is None and scene.labels:
        return [" ".join(pair).strip() for pair in zip(scene.attributes, scene.labels, strict=True)]
    if vocabulary is None:
        return [f"box {number}" for number in range(1, len(scene.boxes) + 1)]
    classes, attributes = np.split(scene.vectors, [len(vocabulary.classes)], axis=1)
    names = _likeliest(classes, vocabulary.classes)
    pairs = zip(_likeliest(attributes, vocabulary.attributes), names, strict=True)
    return [f"{attribute} {name or 'object'}".strip() for attribute, name in pairs]


def _likeliest(probabilities: np.ndarray, labels: Labels) -> list[str]:
    named = probabilities * [name not in (NULL, UNKNOWN) for name in labels.names]
    return [labels.names[row.argmax()] if row.any() else "" for row in named]


def _run_order(program: Program, position: int) -> list[int]:
    inputs = program[position].inputs
    return [*(earlier for index in inputs for earlier in _run_order(program, index)), position]


def _best_boxes(
    scores: tuple[float, ...] | None, scene: Scene, labels: list[str]
) -> list[RankedBox]:
    if not scores:
        return []
    shares = np.exp(scores - np.logaddexp.reduce(scores))
    best = sorted(range(len(scores)), key=lambda row: -scores[row])[:BEST_BOXES]
    return [
        RankedBox(labels[row], tuple(scene.boxes[row].tolist()), scores[row], float(shares[row]))
        for row in best
    ]
