"""Groups of runs that differ only by their seeds, set against the first group."""

import statistics
from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from scenemill.train.evaluate.bootstrap import Interval, interval


class GroupScore(Struct):
    """Accuracies in percent. The intervals are a bootstrap over images, of the seeds' mean."""

    name: str
    accuracies: list[float]  # by seed
    mean: float
    deviation: float | None  # between the seeds, if there are several
    interval: Interval | None
    difference: float | None = None  # from the first group, on the same questions
    difference_interval: Interval | None = None


def score_groups(hits: Mapping[str, np.ndarray], images: np.ndarray) -> list[GroupScore]:
    """Scores each group's (seeds, questions) hits. `images` numbers each question's image."""
    scores: list[GroupScore] = []
    first = next(iter(hits.values())).mean(0)
    for name, own in hits.items():
        accuracies, mean = (100 * own.mean(1)).tolist(), own.mean(0)
        deviation = statistics.stdev(accuracies) if len(own) > 1 else None
        score = GroupScore(
            name, accuracies, 100 * float(mean.mean()), deviation, interval(mean, images)
        )
        if scores:
            score.difference = score.mean - scores[0].mean
            score.difference_interval = interval(mean - first, images)
        scores.append(score)
    return scores
