from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn

from scenemill.schema.errors import InputError
from scenemill.train.loop import Training, fit, shuffled_batches, warmup_then_linear_decay


def training(die_at=None, **changes):
    torch.manual_seed(0)
    inputs = torch.randn(50, 4)
    model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.3), nn.Linear(8, 1))

    def batches(start):
        for step, rows in enumerate(shuffled_batches(50, 8, 0, start), start):
            if step == die_at:
                raise KeyboardInterrupt
            yield inputs[rows]

    defaults = {
        "title": "toy",
        "model": model,
        "optimizer": torch.optim.Adam(model.parameters(), 0.05),
        "steps": 40,
        "batches": batches,
        "loss": lambda batch: (model(batch)[:, 0] - batch.sum(1)).square().mean(),
        "schedule": warmup_then_linear_decay(5, 40),
        "seed": 1,
        "checkpoint_seconds": 0,
    }
    return Training(**defaults | changes)


def test_a_killed_training_ends_with_the_weights_of_an_undisturbed_one(tmp_path):
    whole, resumed = training(), training(die_at=3)  # it would die again, had it started over
    history = fit(whole, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        fit(training(die_at=17), tmp_path / "killed")
    assert fit(resumed, tmp_path / "killed") == history
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


def test_training_stops_early_and_keeps_its_best_weights(tmp_path):
    scores, biases = iter([1, 3, 2, 2, 9]), []

    def validate():
        biases.append(job.model[2].bias.item())
        return next(scores)

    job = training(validate=validate, validate_steps=5, patience=2)
    history = fit(job, tmp_path)
    assert (history.step, history.best) == (20, (10, 3))
    assert job.model[2].bias.item() == biases[1] != biases[-1]


def test_a_diverged_training_is_an_error(tmp_path):
    with pytest.raises(InputError, match="toy: the loss is nan"):
        fit(training(schedule=lambda step: float("nan")), tmp_path)


def test_each_epoch_holds_every_row_once_in_a_new_order():
    rows = np.concatenate(list(islice(shuffled_batches(10, 4, 0, 0), 6))).reshape(2, 10)
    assert (np.sort(rows) == np.arange(10)).all()
    assert (rows[0] != rows[1]).any()
