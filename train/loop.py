"""The one training loop: schedule, clipping, validation, early stopping and exact resume."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from scenemill.progress import console, progress_bar
from scenemill.schema.errors import InputError
from scenemill.train import distributed
from scenemill.train.checkpoint import (
    Checkpoints,
    History,
    copy_weights,
)
from scenemill.train.curves import STEPS_PER_FILE, write_curves
from scenemill.train.interruption import Interruption

LOG_STEPS = 20


@dataclass(frozen=True, kw_only=True)
class Training[Batch]:
    """What differs between the detector's, the parser's and a reasoner's training."""

    title: str
    model: nn.Module
    optimizer: torch.optim.Optimizer
    steps: int
    batches: Callable[[int], Iterator[Batch]]  # from a given step on; the same after a resume
    loss: Callable[[Batch], Tensor]
    schedule: Callable[[int], float]  # step -> factor on the learning rates
    seed: int
    loss_does_backward: bool = False  # as it must, to take a batch in parts
    clip_norm: float | None = None
    validate: Callable[[], float] | None = None  # higher is better
    validate_steps: int = 1000
    patience: int | None = None  # validations without a better score before stopping
    checkpoint_seconds: float = 300


def fit[Batch](training: Training[Batch], scratch: Path) -> History:
    """Trains, resuming from `scratch` if it can, and leaves the best weights in the model.

    `scratch` lies in the output folder, and TensorBoard's logs are written beside it. Ctrl-C or
    SIGTERM writes a checkpoint once the step is over, and then ends the process.

    Under `torchrun` every process calls this, with its `distributed.own_rows` of each batch.
    Gradients, losses and validation scores are averaged, so all take the same steps, stop
    together and return the same history. Only the main process writes.
    """
    model, optimizer = training.model, training.optimizer
    rates = [group["lr"] for group in optimizer.param_groups]
    checkpoints = Checkpoints(scratch, model, optimizer)
    history, best = checkpoints.restore()
    distributed.share_weights(model)
    batches = training.batches(history.step)
    saved_at, main = time.monotonic(), distributed.is_main()
    model.train()
    with Interruption() as interruption, _progress(training) as show:
        while not _finished(training, history):
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * training.schedule(history.step)
            loss = _take_step(training, next(batches), history.step)
            history.step += 1
            last = history.step == training.steps
            # Reading the loss waits for the GPU, so it is done seldom.
            if last or history.step % LOG_STEPS == 0:
                _log_loss(training.title, history, distributed.mean(loss.item()))
                show(history.step, f"loss {history.losses[-1][1]:.3f}")
            if training.validate and (last or history.step % training.validate_steps == 0):
                history.scores.append((history.step, _score(model, training.validate)))
                if history.best[0] == history.step:
                    best = copy_weights(model)
            if main and (history.step % STEPS_PER_FILE == 0 or _finished(training, history)):
                write_curves(scratch.parent, history)
            (stopping,) = distributed.any_process([interruption.asked is not None])
            if main and (stopping or time.monotonic() - saved_at >= training.checkpoint_seconds):
                checkpoints.save(history, best)
                saved_at = time.monotonic()
            if stopping:
                distributed.any_process([True])  # none leaves before the checkpoint is whole
                if main:
                    console.print(f"{training.title}: saved step {history.step}; rerun to go on")
                raise interruption.ending()
    if best:
        model.load_state_dict(best)
    model.eval()
    return history


def warmup_then_linear_decay(warmup_steps: int, steps: int) -> Callable[[int], float]:
    """A schedule that rises to 1, then falls to 0 at the end. Warm-up takes at most a quarter."""
    warmup = max(1, min(warmup_steps, steps // 4))
    return lambda step: min((step + 1) / warmup, (steps - step) / max(1, steps - warmup))


def shuffled_batches(count: int, size: int, seed: int, start: int) -> Iterator[np.ndarray]:
    """Row numbers for every step from `start` on, in a new order each epoch."""
    steps_per_epoch = math.ceil(count / size)
    epoch, skipped = divmod(start, steps_per_epoch)
    while True:
        order = np.random.default_rng([seed, epoch]).permutation(count)
        yield from np.array_split(order, steps_per_epoch)[skipped:]
        epoch, skipped = epoch + 1, 0


def _take_step[Batch](training: Training[Batch], batch: Batch, step: int) -> Tensor:
    # Seeding each step makes a resume exact without storing the generators.
    entropy = [training.seed, step, distributed.rank()]
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_available():
        torch.cuda.manual_seed(seed)
    training.optimizer.zero_grad()
    loss = training.loss(batch)
    if not training.loss_does_backward:
        loss.backward()
    distributed.average_gradients(training.model.parameters())
    if training.clip_norm is not None:
        nn.utils.clip_grad_norm_(training.model.parameters(), training.clip_norm, foreach=True)
    training.optimizer.step()
    return loss.detach()


def _log_loss(title: str, history: History, loss: float) -> None:
    if not math.isfinite(loss):
        raise InputError(f"{title}: the loss is {loss} at step {history.step}; lower learning_rate")
    history.losses.append((history.step, loss))


@torch.no_grad()
def _score(model: nn.Module, validate: Callable[[], float]) -> float:
    model.eval()
    score = distributed.mean(validate())
    model.train()
    return score


def _finished[Batch](training: Training[Batch], history: History) -> bool:
    if history.step >= training.steps:
        return True
    if training.patience is None or not history.scores:
        return False
    best = max(history.scores, key=lambda point: point[1])[0]  # of equal ones, the first
    return sum(step > best for step, _ in history.scores) >= training.patience


def _progress[Batch](training: Training[Batch]) -> AbstractContextManager[Callable[..., None]]:
    if distributed.is_main():
        return progress_bar(training.title, training.steps)
    return nullcontext(lambda *_: None)
