from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np

from scenemill.train.detector.examples import Examples
from scenemill.train.detector.sampling import repeat_rare


def test_an_image_is_repeated_for_its_rarest_class():
    classes = [{1, 2}] + [{1, 3}] * 4 + [{1}] * 94 + [set()]
    assert np.bincount(repeat_rare(classes, 0.16, 0)).tolist() == [4] + [2] * 4 + [1] * 95
    assert repeat_rare(classes, 0, 0).tolist() == list(range(100))


def test_batches_repeat_a_rare_class_but_not_the_unknown_one(drawn, vocabulary, settings):
    columns = [3, 1] + [2] * 34
    pairs = zip(drawn[0], columns, strict=False)
    annotations = [replace(each, classes=np.array([column])) for each, column in pairs]
    settings = settings.model_copy(update={"rare_class_share": 0.25, "batch_size": 1})
    draws = islice(Examples(annotations, drawn[1], vocabulary, settings).draws(0), 38)
    assert Counter(index for ((index, _),) in draws) == dict.fromkeys(range(36), 1) | {0: 3}
