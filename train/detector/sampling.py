"""Repeat factor sampling, as in LVIS: images with a rare class come up more often."""

from collections import Counter
from collections.abc import Sequence

import numpy as np


def repeat_rare(classes: Sequence[set[int]], share: float, seed: int) -> np.ndarray:
    """An epoch's images, from the classes in each.

    One whose rarest class is in a part f < `share` of all images is there sqrt(share / f) times,
    rounded up or down at random.
    """
    images = Counter(column for own in classes for column in own)
    rarest = np.array([min(map(images.__getitem__, own), default=len(classes)) for own in classes])
    factors = np.sqrt(share * len(classes) / rarest).clip(min=1)
    repeats = factors + np.random.default_rng(seed).random(len(classes))
    return np.repeat(np.arange(len(classes)), repeats.astype(int))
