import math
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from scenemill.schema.errors import InputError
from scenemill.train.reasoner import training
from scenemill.train.reasoner.modeling.base import RULED_OUT
from scenemill.train.reasoner.phases import phases_of
from scenemill.train.reasoner.training import answer_loss, choose_validation, train_reasoner
from tests.train.reasoner import toy
from tests.train.reasoner.toy import examples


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


@pytest.mark.parametrize("model", ["cco", "fol"])
def test_a_resumed_or_streamed_training_ends_with_the_same_weights(tmp_path, monkeypatch, model):
    store = toy.write_store(tmp_path / "s", [toy.random_scene(str(n), n, n) for n in range(5)])
    fit, sizes = training.fit, []

    def weights(scratch, **changes):
        settings = toy.small_settings(
            model=model, pretraining_epochs=1, epochs=2, batch_size=8, **changes
        )
        data = examples(30, 5), examples(10, 5)
        trained, history = train_reasoner(toy.TABLE, *data, store, settings, tmp_path / scratch)
        return trained.state_dict(), history.losses[-1], history.scores

    def interrupted(job, scratch):
        sizes.append(job.steps)
        if len(sizes) == 2:  # the pre-training goes on to its end
            return fit(job, scratch)
        fit(replace(job, steps=2, validate=None, checkpoint_seconds=0), scratch)
        raise KeyboardInterrupt

    expected = weights("whole")
    torch.testing.assert_close(weights("streamed", resident_gigabytes=0), expected, rtol=0, atol=0)
    with monkeypatch.context() as patch:
        patch.setattr(training, "fit", interrupted)
        for _ in ("in pre-training", "in fine-tuning"):
            with pytest.raises(KeyboardInterrupt):
                weights("resumed")
    assert sizes == [4, 4, 2 * 3]  # all 30 questions, then the 20 balanced ones
    torch.testing.assert_close(weights("resumed"), expected, rtol=0, atol=0)


def test_training_needs_balanced_questions(tmp_path):
    unbalanced = examples(1, 1)
    with pytest.raises(InputError, match="no training question is balanced"):
        train_reasoner(toy.TABLE, unbalanced, unbalanced, None, toy.small_settings(), tmp_path)


def test_batches_hold_like_scenes_cover_each_epoch_and_resume_anywhere():
    counts, settings = np.random.default_rng(0).integers(10, 101, 1070), toy.small_settings()
    settings, steps = settings.model_copy(update={"batch_size": 50}), 22

    def batches(start):
        drawn = training.batches_of_like_scenes(counts, settings, start)
        return [rows.tolist() for rows in islice(drawn, 2 * steps - start)]

    every = batches(0)
    for epoch in every[:steps], every[steps:]:
        assert sorted(chain(*epoch)) == list(range(len(counts)))
    assert every[:steps] != every[steps:] and max(map(len, every)) <= 50
    assert np.mean([counts[rows].max() for rows in every]) < 1.2 * counts.mean()
    assert all(batches(start) == every[start:] for start in range(2 * steps))


def test_training_on_val_stops_on_whole_images_of_both():
    val = examples(300, 20)
    val = replace(val, scenes=val.scenes + 20, answers=np.where(np.arange(300), val.answers, -1))
    train, judged, name = choose_validation(examples(120, 20), val, toy.small_settings(), True)
    assert name == "part of train and val" and len(set(train.scenes)) == 36
    assert not set(train.scenes) & set(judged.scenes) and train.answers.min() >= 0


def test_joined_examples_keep_each_program():
    first, second = examples(7, 2), examples(12, 3)
    joined = (first + second).take(np.arange(7, 19))
    assert joined.programs.steps.tolist() == second.programs.steps.tolist()
    assert joined.answers.tolist() == second.answers.tolist()


def test_an_answer_that_is_ruled_out_teaches_nothing():
    logits = torch.tensor([[0.0, 1, RULED_OUT]], requires_grad=True)
    (loss := answer_loss(logits, torch.tensor([[False, False, True]]))).backward()
    assert loss.item() == 0 and not logits.grad.any()


def test_a_curriculum_grows_from_existence_to_all_and_then_slows_down():
    train = examples(38, 5)
    *stages, last = phases_of(train, toy.small_settings(model="fol", curriculum_epochs=1))
    assert np.flatnonzero(stages[0].chosen).tolist() == [0, 19]  # "is there an animal?"
    assert all(
        (a.chosen <= b.chosen).all() and a.chosen.sum() < b.chosen.sum()
        for a, b in pairwise(stages)
    )
    assert stages[-1].chosen.all() and (last.chosen == train.balanced).all()
    assert last.rate_factor == 0.1


def test_the_calibration_is_trained_last_on_the_frozen_base_model(tmp_path):
    store = toy.write_store(tmp_path / "s", [toy.random_scene(str(n), n + 2, n) for n in range(5)])
    settings = toy.small_settings(model="fol", top_down=True, epochs=1, calibration_epochs=1)
    model, _ = train_reasoner(
        toy.TABLE, examples(30, 5), examples(10, 5), store, settings, tmp_path
    )
    base = load_file(tmp_path / "balanced.safetensors")
    changed = {name for name, own in model.state_dict().items() if not own.equal(base[name])}
    assert changed and all(name.startswith("top_down.") for name in changed)
    assert not base["top_down.output.weight"].any()
