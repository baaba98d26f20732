import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from scenemill.schema.errors import InputError
from scenemill.store.examples import Examples
from scenemill.train.cco.executor import RULED_OUT
from scenemill.train.reasoner import training
from scenemill.train.reasoner.encoding import Encoder
from scenemill.train.reasoner.training import answer_loss, choose_validation, train_reasoner
from tests.train.reasoner import toy


def examples(count, images):
    questions = [toy.QUESTIONS[index % len(toy.QUESTIONS)] for index in range(count)]
    encoder = Encoder(toy.TABLE)
    return Examples(
        encoder.programs([question.program for question in questions]),
        np.arange(count) % images,
        encoder.answers([question.answer for question in questions]),
        np.arange(count) % 3 > 0,
    )


def test_the_balanced_part_of_a_large_val_judges():
    train, val, name = choose_validation(examples(50, 5), examples(300, 5), toy.small_settings())
    assert (len(train), len(val), name) == (50, 200, "val")


def test_a_tiny_val_gives_way_to_whole_images_of_train():
    train, val, name = choose_validation(examples(120, 20), examples(30, 5), toy.small_settings())
    assert (len(train), len(val), name) == (108, 8, "part of train")
    assert not set(train.scenes) & set(val.scenes)


def test_one_image_cannot_be_split():
    with pytest.raises(InputError, match="two images or more"):
        choose_validation(examples(9, 1), examples(0, 1), toy.small_settings())


def test_the_loss_adds_up_the_right_answers_that_are_allowed():
    logits = torch.tensor([[0, 0, 0, RULED_OUT]] * 2)
    right = torch.tensor([[True, True, False, False], [True, False, False, True]])
    assert answer_loss(logits, right).item() == pytest.approx(-math.log(2 / 3 * 1 / 3) / 2)


def test_a_resumed_or_streamed_training_ends_with_the_same_weights(tmp_path, monkeypatch):
    store = toy.write_store(tmp_path / "s", [toy.random_scene(str(n), n, n) for n in range(5)])
    fit = training.fit

    def weights(scratch, **changes):
        settings = toy.small_settings(epochs=2, batch_size=8, **changes)
        data = examples(30, 5), examples(10, 5)
        model, history = train_reasoner(toy.TABLE, *data, store, settings, tmp_path / scratch)
        return model.state_dict(), history.losses[-1], history.scores

    expected = weights("whole")
    torch.testing.assert_close(weights("streamed", resident_gigabytes=0), expected, rtol=0, atol=0)
    with monkeypatch.context() as patch:
        cut_short = {"steps": 3, "validate": None, "checkpoint_seconds": 0}
        patch.setattr(training, "fit", lambda job, to: fit(replace(job, **cut_short), to))
        weights("resumed")
    assert (tmp_path / "resumed" / "checkpoint.safetensors").exists()
    torch.testing.assert_close(weights("resumed"), expected, rtol=0, atol=0)
