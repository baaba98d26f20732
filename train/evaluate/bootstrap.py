"""Confidence intervals. Questions about one image go together, so it is images that are drawn."""

import numpy as np

RESAMPLES = 2000
CONFIDENCE = 95

Interval = tuple[float, float]


def interval(hits: np.ndarray, images: np.ndarray) -> Interval | None:
    """Of the mean of `hits`, in percent. `images` numbers each one's image; one is too few.

    A hit may be any number, such as a mean over seeds, or the difference between two models.
    """
    asked = np.bincount(images)
    right = np.bincount(images, hits)[asked > 0]
    asked = asked[asked > 0]
    if len(asked) < 2:
        return None
    # Images with equal tallies are alike, so only the number drawn of each tally matters.
    tallies, counts = np.unique(np.c_[right, asked], axis=0, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(asked), counts / len(asked), RESAMPLES)
    means = 100 * (drawn @ tallies[:, 0]) / (drawn @ tallies[:, 1])
    low, high = np.percentile(means, [(100 - CONFIDENCE) / 2, (100 + CONFIDENCE) / 2])
    return float(low), float(high)


def describe_interval(ends: Interval | None) -> str:
    """Formats an interval for a table; empty if there is none."""
    return "{:.1f} to {:.1f}".format(*ends) if ends else ""
