import os
import signal
from itertools import islice

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from scenemill.schema.errors import InputError
from scenemill.train.checkpoint import _step
from scenemill.train.loop import Training, fit, shuffled_batches, warmup_then_linear_decay


def training(die_at=None, by=None, **changes):
    torch.manual_seed(0)
    inputs = torch.randn(50, 4)
    model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.3), nn.Linear(8, 1))

    def batches(start):
        for step, rows in enumerate(shuffled_batches(50, 8, 0, start), start):
            if step == die_at and by:
                os.kill(os.getpid(), by)
            elif step == die_at:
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


@pytest.mark.parametrize(
    ("number", "ending"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_leaves_a_checkpoint_of_its_step(number, ending, tmp_path):
    whole, resumed, handler = training(), training(die_at=17), signal.getsignal(number)
    with pytest.raises(ending):
        fit(training(die_at=17, by=number, checkpoint_seconds=1e9), tmp_path / "stopped")
    assert signal.getsignal(number) == handler
    assert fit(resumed, tmp_path / "stopped") == fit(whole, tmp_path / "whole")


def test_with_the_latest_checkpoint_lost_the_one_before_serves(tmp_path):
    expected = fit(training(), tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        fit(training(die_at=17), scratch := tmp_path / "scratch")
    older, latest = sorted(scratch.glob("checkpoint*"), key=_step)
    assert _step(latest) == _step(older) + 1
    latest.write_bytes(b"half an upload")
    assert fit(training(die_at=3), scratch) == expected


def test_a_damaged_checkpoint_is_named(tmp_path):
    fit(training(steps=1), tmp_path / "scratch")
    path = tmp_path / "scratch" / "checkpoint.safetensors"
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"checkpoint\.safetensors: damaged .*; delete it"):
        fit(training(), tmp_path / "scratch")


def test_tensorboard_reads_the_curves(tmp_path):
    job = training(steps=540, schedule=lambda step: 0.1, checkpoint_seconds=1e9, validate=lambda: 7)
    history = fit(job, tmp_path / "scratch")
    logs = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in logs.Scalars("loss")] == history.losses
    assert [(event.step, event.value) for event in logs.Scalars("validation")] == [(540, 7)]


def test_training_stops_early_and_keeps_its_best_weights(tmp_path):
    scores, biases = iter([1, 3, 2, 2, 9]), []

    def validate():
        biases.append(job.model[2].bias.item())
        return next(scores)

    job = training(validate=validate, validate_steps=5, patience=2)
    history = fit(job, tmp_path / "scratch")
    assert (history.step, history.best) == (20, (10, 3))
    assert job.model[2].bias.item() == biases[1] != biases[-1]


def test_equal_scores_do_not_reset_the_patience(tmp_path):
    history = fit(
        training(validate=lambda: 1.0, validate_steps=5, patience=2), tmp_path / "scratch"
    )
    assert history.step == 15


def test_a_diverged_training_is_an_error(tmp_path):
    with pytest.raises(InputError, match="toy: the loss is nan"):
        fit(training(schedule=lambda step: float("nan")), tmp_path / "scratch")


def test_each_epoch_holds_every_row_once_in_a_new_order():
    rows = np.concatenate(list(islice(shuffled_batches(10, 4, 0, 0), 6))).reshape(2, 10)
    assert (np.sort(rows) == np.arange(10)).all()
    assert (rows[0] != rows[1]).any()
