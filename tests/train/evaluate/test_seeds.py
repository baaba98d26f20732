import numpy as np
import pytest

from scenemill.train.evaluate.seeds import score_groups


def test_pairing_finds_a_gain_that_the_separate_intervals_hide():
    rng, images = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    first = rng.random((2, 1200)) < rng.random(60)[images]  # images differ widely
    hits = {"first": first, "same": first[::-1], "better": first | (rng.random((2, 1200)) < 0.06)}
    base, same, better = score_groups(hits, images)
    assert base.accuracies == pytest.approx(100 * first.mean(1)) and base.difference is None
    assert base.deviation == pytest.approx(np.std(base.accuracies, ddof=1))
    assert (same.difference, same.difference_interval) == (0, (0, 0))
    assert better.interval[0] < base.mean
    assert 0 < better.difference_interval[0] < better.difference < better.difference_interval[1]
