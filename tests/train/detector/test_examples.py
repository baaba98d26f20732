from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from scenemill.train.detector.examples import Examples


def test_boxes_follow_the_pixels_through_resizing_and_flipping(drawn, vocabulary, settings):
    examples = Examples(*drawn, vocabulary, settings)
    images, targets, _ = examples[[(0, False), (0, True), (1, False), (1, True)]]
    for pixels, (box,) in zip(images.pixels, targets.boxes, strict=True):
        rows, columns = np.nonzero(pixels.numpy().max(2) > 200)
        drawn_box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(box, drawn_box, atol=1)


def test_a_flip_swaps_left_and_right_or_drops_them(drawn, vocabulary, settings):
    annotation = replace(drawn[0][0], attributes=np.array([[2, 4, 5, 6, 7]]))
    targets = Examples([annotation], drawn[1], vocabulary, settings)[
        [(0, False), (0, True)]
    ].targets
    assert targets.attributes[:, 0, :6].tolist() == [[2, 4, 5, 6, 7, -1], [2, 5, 4, 0, 7, -1]]


def test_an_epoch_holds_each_image_once_and_few_batches_mix_shapes(drawn, vocabulary, settings):
    epoch = list(islice(Examples(*drawn, vocabulary, settings).draws(0), 16))
    assert sorted(index for draw in epoch for index, _ in draw) == list(range(60))
    assert sum(len({index % 3 == 0 for index, _ in draw}) > 1 for draw in epoch) <= 2
    assert {flip for draw in epoch for _, flip in draw} == {False, True}


@pytest.mark.parametrize(("images", "batch_size"), [(60, 4), (1, 4), (9, 1), (5, 2)])
def test_draws_resume_at_any_step(images, batch_size, drawn, vocabulary, settings):
    settings = settings.model_copy(update={"batch_size": batch_size})
    examples = Examples(drawn[0][:images], drawn[1], vocabulary, settings)
    whole = list(islice(examples.draws(0), 40))
    assert all(1 <= len(draw) <= batch_size for draw in whole)
    for start in range(30):
        assert list(islice(examples.draws(start), 10)) == whole[start : start + 10]
