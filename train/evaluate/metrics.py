"""GQA's official metrics, in percent but for `distribution`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from scenemill.schema.errors import InputError
from scenemill.schema.question import Choices, Question

Metrics = dict[str, float | None]
"""A metric whose input is absent is None."""


class ScoringError(InputError):
    """The questions, the predictions and the choices do not go together."""


def score(
    questions: Iterable[Question],
    predictions: Mapping[str, str],
    choices: Mapping[str, Choices] | None = None,
) -> Metrics:
    """Scores the balanced questions. The others count only as entailed ones, for consistency."""
    hits: dict[str, list[bool]] = defaultdict(list)
    right: dict[str, bool] = {}
    entailments = []
    true_counts: dict[str, Counter[str]] = defaultdict(Counter)
    predicted_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for question in questions:
        key, prediction = question.question_id, predictions.get(question.question_id)
        if not question.answer:
            raise ScoringError(f"question {key} has no answer to score against")
        if prediction is not None:
            right[key] = prediction == question.answer
        if not question.balanced:
            continue
        if prediction is None:
            raise ScoringError(f"question {key} has no prediction")
        hits["accuracy"].append(right[key])
        if question.structural_type:
            hits["open" if question.structural_type == "query" else "binary"].append(right[key])
        if choices is not None:
            if key not in choices:
                raise ScoringError(f"question {key} has no choices")
            valid, plausible = _allowed(question, choices[key])
            hits["validity"].append(prediction in valid)
            hits["plausibility"].append(prediction in plausible)
        if question.group:
            true_counts[question.group][question.answer] += 1
            predicted_counts[question.group][prediction] += 1
        if right[key] and (entailed := [other for other in question.entailed if other != key]):
            entailments.append(entailed)
    if not hits:
        raise ScoringError("there is no balanced question to score")
    return {
        **{name: percent(hits[name]) for name in ("accuracy", "binary", "open")},
        "consistency": _consistency(entailments, right),
        **{name: percent(hits[name]) for name in ("validity", "plausibility")},
        "distribution": _distribution(true_counts, predicted_counts),
    }


def percent(values: list[bool] | list[float]) -> float | None:
    """The mean, times 100."""
    return 100 * sum(values) / len(values) if values else None


def _allowed(question: Question, choices: Choices) -> tuple[tuple[str, ...], tuple[str, ...]]:
    # The official evaluator overrides the choices of "what do they have in common?".
    if question.semantic and question.semantic[-1].operation == "common":
        return (("color", "material", "shape"),) * 2
    return choices.valid, choices.plausible


def _consistency(entailments: list[list[str]], right: dict[str, bool]) -> float | None:
    # Over only the entailed questions that happen to be at hand, it would be another metric.
    if not all(key in right for entailed in entailments for key in entailed):
        return None
    return percent([sum(right[key] for key in keys) / len(keys) for keys in entailments])


def _distribution(
    true: dict[str, Counter[str]], predicted: dict[str, Counter[str]]
) -> float | None:
    weighted = sum(
        counts.total()
        * sum((predicted[group][answer] - n) ** 2 / n for answer, n in counts.items())
        for group, counts in true.items()
    )
    return weighted / sum(counts.total() for counts in true.values()) / 100 if true else None
