"""GQA's official metrics, in percent but for `distribution`. One that lacks its input is None."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from operator import attrgetter

import numpy as np
from msgspec import Struct

from scenemill.schema.errors import InputError
from scenemill.schema.question import Choices
from scenemill.train.evaluate.bootstrap import Interval, interval
from scenemill.train.evaluate.marks import Marks, percent

NEEDS = {
    "binary": "a binary question",
    "open": "an open question",
    "consistency": "the entailed questions, with their predictions",
    "validity": "a choices file",
    "plausibility": "a choices file",
    "grounding": "attentions and scene graphs",
    "distribution": "questions with a global group",
}
"""What each metric is absent without."""
HEADLINE = ("accuracy", *NEEDS)
BREAKDOWNS = ("structural_type", "semantic_type", "steps", "words")

# The released evaluator overrides the choices of "what do they have in common?".
_COMMON = Choices(("color", "material", "shape"), ("color", "material", "shape"))


class Group(Struct):
    """The questions of one type or length."""

    accuracy: float
    questions: int


class Metrics(Struct):
    """Of the balanced questions. The others count only as entailed ones, for consistency."""

    accuracy: float
    binary: float | None
    open: float | None
    consistency: float | None
    validity: float | None
    plausibility: float | None
    grounding: float | None
    distribution: float | None
    questions: int
    intervals: dict[str, Interval | None]
    accuracy_by: dict[str, dict[str, Group]]  # by one of BREAKDOWNS, then by its value
    guessed: int | None = None  # questions without a scene or a program; only a run knows


def normalised_accuracy(marks: Marks) -> float:
    """The accuracy if case, punctuation, spacing and a leading article are ignored."""

    @cache
    def plain(answer: str) -> str:
        return re.sub(r"^(?:a|an|the) ", "", " ".join(re.findall(r"\w+", answer.lower())))

    pairs = zip(marks.predicted, marks.key.balanced, strict=True)
    return 100 * sum(plain(given) == plain(q.answer) for given, q in pairs) / len(marks.right)


def score(marks: Marks) -> Metrics:
    """All that needs no further file."""
    kinds = marks.kinds
    masks = {"accuracy": kinds["all"], "binary": kinds["binary"], "open": kinds["open"]}
    return Metrics(
        accuracy=100 * float(marks.right.mean()),
        binary=percent(marks.right[kinds["binary"]]),
        open=percent(marks.right[kinds["open"]]),
        consistency=marks.consistency(kinds["all"]),
        validity=None,
        plausibility=None,
        grounding=None,
        distribution=_distribution(marks),
        questions=len(marks.right),
        intervals={name: interval(marks.right[m], marks.images[m]) for name, m in masks.items()},
        accuracy_by={field: _breakdown(marks, field) for field in BREAKDOWNS},
    )


def validity_and_plausibility(
    marks: Marks, choices: Iterable[tuple[str, Choices]], source: object
) -> tuple[float, float]:
    """The choices stream by, since they are several times the size of the key."""
    waiting = {question.question_id: row for row, question in enumerate(marks.key.balanced)}
    valid = plausible = 0
    for question_id, allowed in choices:
        if (row := waiting.pop(question_id, None)) is not None:
            if "Common" in marks.key.balanced[row].detailed_type:
                allowed = _COMMON
            valid += marks.predicted[row] in allowed.valid
            plausible += marks.predicted[row] in allowed.plausible
    if waiting:
        raise InputError(f"{source}: question {next(iter(waiting))} has no choices")
    return 100 * valid / len(marks.right), 100 * plausible / len(marks.right)


def _breakdown(marks: Marks, field: str) -> dict[str, Group]:
    values, numbers = marks.groups(field)
    tallies = np.bincount(numbers, marks.right).tolist(), np.bincount(numbers).tolist()
    rows = [row for row in zip(values, *tallies, strict=True) if row[0] not in ("", None)]
    return {str(value): Group(100 * right / asked, asked) for value, right, asked in sorted(rows)}


def _distribution(marks: Marks) -> float | None:
    groups = list(map(attrgetter("group"), marks.key.balanced))
    true = Counter(zip(groups, map(attrgetter("answer"), marks.key.balanced), strict=True))
    predicted = Counter(zip(groups, marks.predicted, strict=True))
    sizes = Counter(filter(None, groups))
    weighted = sum(
        sizes[group] * (predicted[group, answer] - count) ** 2 / count
        for (group, answer), count in sorted(true.items())
    )
    return weighted / sizes.total() / 100 if sizes else None
