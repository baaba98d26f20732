"""Confidence intervals. Questions about one image go together, so it is images that are drawn."""

import numpy as np

RESAMPLES = 2000
CONFIDENCE = 95

Interval = tuple[float, float]


def interval(hits: np.ndarray, images: np.ndarray) -> Interval | None:
    """Of the mean of `hits`, in percent. `images` numbers each one's image; one is too few."""
    asked = np.bincount(images)
    right = np.bincount(images[hits], minlength=len(asked))[asked > 0]
    asked = asked[asked > 0]
    if len(asked) < 2:
        return None
    # Images with equal tallies are alike, so only the number drawn of each tally matters.
    base = asked.max() + 1
    tallies, counts = np.unique(right * base + asked, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(asked), counts / len(asked), RESAMPLES)
    means = 100 * (drawn @ (tallies // base)) / (drawn @ (tallies % base))
    low, high = np.percentile(means, [(100 - CONFIDENCE) / 2, (100 + CONFIDENCE) / 2])
    return float(low), float(high)
