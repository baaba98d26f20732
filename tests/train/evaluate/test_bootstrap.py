import numpy as np
import pytest

from scenemill.train.evaluate.bootstrap import interval


def test_it_equals_drawing_the_images_one_by_one():
    generator = np.random.default_rng(1)
    images = generator.integers(200, size=1500)
    hits = generator.random(1500) < generator.random(200)[images]
    right, asked = np.bincount(images, hits), np.bincount(images)
    drawn = generator.integers(200, size=(5000, 200))
    plain = np.percentile(100 * right[drawn].sum(1) / asked[drawn].sum(1), [2.5, 97.5])
    assert interval(hits, images) == pytest.approx(plain, abs=0.4)


def test_repeating_an_images_questions_does_not_narrow_it():
    images, hits = np.arange(100), np.arange(100) % 2 == 0
    assert interval(hits.repeat(9), images.repeat(9)) == interval(hits, images)
    assert interval(hits, images) == pytest.approx((40, 60), abs=1)


def test_one_image_gives_no_interval():
    assert interval(np.array([True, False]), np.array([3, 3])) is None
