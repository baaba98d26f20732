import pytest

from scenemill.schema.errors import InputError
from scenemill.schema.question import Choices, Question
from scenemill.train.evaluate.metrics import score


def question(key, answer, kind="query", **more):
    return Question(key, "1", "?", answer, structural_type=kind, **more)


QUESTIONS = [
    question("1", "red", group="color", entailed=("1", "4", "5")),
    question("2", "blue", group="color", entailed=("4",)),
    question("3", "yes", "verify"),
    question("4", "no", "verify", balanced=False),
    question("5", "no", "verify", balanced=False),
]
PREDICTIONS = {"1": "red", "2": "red", "3": "yes", "4": "no", "5": "yes"}
CHOICES = {
    "1": Choices(("red", "blue"), ("red",)),
    "2": Choices(("red", "blue"), ("blue",)),
    "3": Choices(("yes", "no"), ("yes", "no")),
}


def test_each_metric_has_its_worked_value():
    assert score(QUESTIONS, PREDICTIONS, CHOICES) == pytest.approx(
        {
            "accuracy": 200 / 3,
            "binary": 100,
            "open": 50,
            "consistency": 50,
            "validity": 100,
            "plausibility": 200 / 3,
            "distribution": 0.02,
        }
    )


def test_a_metric_without_its_input_is_absent_and_not_zero():
    metrics = score(QUESTIONS[:2], PREDICTIONS)
    absent = {name for name, value in metrics.items() if value is None}
    assert absent == {"binary", "consistency", "validity", "plausibility"}


def test_a_missing_prediction_is_named():
    with pytest.raises(InputError, match="question 2 has no prediction"):
        score(QUESTIONS, {"1": "red"})
