"""One model's predictions, marked right or wrong."""

from collections.abc import Mapping
from functools import cached_property
from operator import attrgetter, eq
from typing import Any

import numpy as np

from scenemill.schema.errors import InputError
from scenemill.sources.gqa.answer_key import AnswerKey


class Marks:
    """Arrays follow the key's balanced questions. `source` names the predictions in messages."""

    def __init__(self, key: AnswerKey, predictions: Mapping[str, str], source: object) -> None:
        self.key, self._predictions, self._source = key, predictions, source
        try:
            self.predicted = [predictions[question.question_id] for question in key.balanced]
        except KeyError as error:
            raise self._missing(error.args[0]) from None
        answers = map(attrgetter("answer"), key.balanced)
        self.right = np.fromiter(map(eq, self.predicted, answers), bool)

    @property
    def right_by_id(self) -> dict[str, bool]:
        """Whether each balanced question was answered rightly."""
        ids = (question.question_id for question in self.key.balanced)
        return dict(zip(ids, self.right.tolist(), strict=True))

    def groups(self, field: str) -> tuple[list[Any], np.ndarray]:
        """The values that a field of the questions takes, and each question's among them."""
        values = list(map(attrgetter(field), self.key.balanced))
        numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
        return list(numbers), np.fromiter(map(numbers.__getitem__, values), np.int64)

    @cached_property
    def images(self) -> np.ndarray:
        """A number for each question's image."""
        return self.groups("image_id")[1]

    @cached_property
    def kinds(self) -> dict[str, np.ndarray]:
        """Masks of all, the binary and the open questions. One without a type is neither."""
        types, numbers = self.groups("structural_type")
        binary = np.array([name not in ("", "query") for name in types])
        is_open = np.array([name == "query" for name in types])
        return {
            "all": np.ones_like(self.right),
            "binary": binary[numbers],
            "open": is_open[numbers],
        }

    @cached_property
    def _entailed_accuracy(self) -> np.ndarray:
        """For each right answer, the accuracy on what it entails; NaN where there is none.

        Over only those entailed questions that happen to be at hand it would be another metric,
        so if any is lacking, all are NaN.
        """
        answers, predictions = self.key.answers, self._predictions
        accuracy = np.full(len(self.right), np.nan)
        for row in np.flatnonzero(self.right).tolist():
            question = self.key.balanced[row]
            right = asked = 0
            for other in map(str, question.entailed):
                answer, prediction = answers.get(other), predictions.get(other)
                if answer and prediction is None and self._covers_unbalanced():
                    raise self._missing(other)
                if answer is None or prediction is None:
                    return np.full_like(accuracy, np.nan)
                if other != question.question_id:
                    right, asked = right + (answer == prediction), asked + 1
            if asked:
                accuracy[row] = right / asked
        return accuracy

    def consistency(self, among: np.ndarray) -> float | None:
        """Over the questions of a mask."""
        return percent(self._entailed_accuracy[among & ~np.isnan(self._entailed_accuracy)])

    def _covers_unbalanced(self) -> bool:
        return len(self.key.answers.keys() & self._predictions.keys()) > len(self.key.balanced)

    def _missing(self, question_id: str) -> InputError:
        return InputError(f"{self._source}: question {question_id} has no prediction")


def percent(values: np.ndarray | list[bool]) -> float | None:
    """The mean, times 100. Of nothing there is none."""
    return 100 * float(np.mean(values)) if len(values) else None
