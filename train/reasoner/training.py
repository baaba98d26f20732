"""The reasoner's training job."""

import math
from collections.abc import Iterator
from itertools import batched, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from scenemill.featurize.device import default_device
from scenemill.io.paths import local
from scenemill.schema.errors import InputError
from scenemill.store.examples import Examples
from scenemill.store.scenes import SceneStore
from scenemill.train import distributed
from scenemill.train.checkpoint import History
from scenemill.train.loop import Training, fit, shuffled_batches, warmup_then_linear_decay
from scenemill.train.reasoner.bank import Batch, SceneBank
from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.modeling.base import RULED_OUT
from scenemill.train.reasoner.modeling.tensors import slices, upload
from scenemill.train.reasoner.models import Model, build_model, execute
from scenemill.train.reasoner.phases import Phase, phases_of
from scenemill.train.reasoner.saved import save_weights
from scenemill.train.reasoner.settings import ReasonerSettings

HELD_BACK_SHARE = 0.1
MOST_HELD_BACK = 1000  # images, where val is trained on
CLIP_NORM = 5.0
_BATCHES_SORTED_TOGETHER = 8


def choose_validation(
    train: Examples, val: Examples, settings: ReasonerSettings, on_val: bool = False
) -> tuple[Examples, Examples, str]:
    """What to learn from, what to stop on, and the latter's name. Only balanced questions judge."""
    if on_val:
        train += val.take(np.flatnonzero(val.answers >= 0))
    elif val.balanced.sum() >= settings.least_val_questions:
        return train, val.take(np.flatnonzero(val.balanced)), "val"
    images = np.unique(train.scenes[train.balanced])
    if len(images) < 2:
        raise InputError(
            f"reasoner: with fewer than {settings.least_val_questions} val questions, balanced "
            f"training questions on two images or more are needed; there are {len(images)}"
        )
    # The split does not follow the seed, so that runs with other seeds can be compared.
    chosen = np.random.default_rng(0).permutation(images)
    chosen = chosen[: math.ceil(len(images) * HELD_BACK_SHARE)]
    held = np.isin(train.scenes, chosen[:MOST_HELD_BACK] if on_val else chosen)
    judged = np.flatnonzero(held & train.balanced)
    return (
        train.take(np.flatnonzero(~held)),
        train.take(judged),
        "part of train" + " and val" * on_val,
    )


def train_reasoner(
    table: ConceptTable,
    train: Examples,
    val: Examples,
    store: SceneStore,
    settings: ReasonerSettings,
    scratch: Path,
) -> tuple[Model, History]:
    """Trains through the phases that the settings ask for.

    Returns the model at its best epoch. The history is of the last phase, and its scores are
    accuracies on `val`, in percent.
    """
    if not train.balanced.any():
        raise InputError("reasoner: no training question is balanced; add GQA's balanced file")
    torch.manual_seed(settings.seed)
    model = build_model(table, settings, store.layout)
    model.start_from_words()
    model.to(device := default_device())
    rows = np.concatenate([train.scenes, val.scenes])
    bank = SceneBank(store, rows, device, settings.resident_gigabytes)
    *earlier, last = phases_of(train, settings)
    for phase in earlier:
        if (finished := scratch / f"{phase.name}.safetensors").exists():
            model.load_state_dict(load_file(local(finished)))
            continue
        # Two folders down, since the loop writes its curves beside its scratch.
        fit(training_of(model, train, val, bank, phase), scratch / phase.name / "state")
        if distributed.is_main():
            save_weights(finished, model)
    return model, fit(training_of(model, train, val, bank, last), scratch)


def training_of(
    model: Model, examples: Examples, val: Examples, bank: SceneBank, phase: Phase
) -> Training[Batch]:
    """One phase, with `val` scored after each epoch. Freezes what the phase does not train."""
    settings, epochs = model.settings, phase.epochs
    train = examples.take(np.flatnonzero(phase.chosen))
    if settings.calibration_epochs:
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(name.startswith("top_down.") == phase.calibrating)
    epoch_steps = math.ceil(len(train) / settings.batch_size)

    def batches(start: int) -> Iterator[Batch]:
        order = batches_of_like_scenes(bank.box_counts[train.scenes], settings, start)
        return bank.batches(train.take(distributed.own_rows(rows)) for rows in order)

    def validate() -> float:
        # The loop takes the mean over the processes.
        own = val.take(np.arange(distributed.rank(), len(val), distributed.world_size()))
        return 100 * count_right(model, own, bank) * distributed.world_size() / len(val)

    return Training(
        title="reasoner",
        model=model,
        optimizer=_optimizer(model, settings.learning_rate * phase.rate_factor),
        steps=epochs * epoch_steps,
        batches=batches,
        loss=lambda batch: answer_loss(*_run(model, batch)),
        schedule=warmup_then_linear_decay(settings.warmup_steps, epochs * epoch_steps),
        seed=settings.seed,
        clip_norm=CLIP_NORM,
        validate=validate,
        validate_steps=epoch_steps,
        patience=settings.patience,
    )


def batches_of_like_scenes(
    box_counts: np.ndarray, settings: ReasonerSettings, start: int
) -> Iterator[np.ndarray]:
    """Shuffled rows for every step from `start` on, sorted by their boxes within a few batches.

    A batch is padded to its fullest scene, and pays for the square of that in pairs.
    """
    epoch_steps = math.ceil(len(box_counts) / settings.batch_size)
    skipped = start % epoch_steps
    shuffled = shuffled_batches(
        len(box_counts), settings.batch_size, settings.seed, start - skipped
    )
    while True:
        for together in batched(islice(shuffled, epoch_steps), _BATCHES_SORTED_TOGETHER):
            rows = np.concatenate(together)
            rows = rows[np.argsort(box_counts[rows], stable=True)]
            yield from np.array_split(rows, len(together))[skipped:]
            skipped = max(skipped - len(together), 0)


@torch.no_grad()
def count_right(model: Model, examples: Examples, bank: SceneBank) -> int:
    """How many of the examples the model answers rightly."""
    # Questions on one scene share its embeddings, and scenes of one size need no padding.
    rows = np.lexsort((examples.scenes, bank.box_counts[examples.scenes]))
    groups = (examples.take(rows[part]) for part in slices(len(rows), model.settings.batch_size))
    scored = (_run(model, batch) for batch in bank.batches(groups))
    return int(sum(right.gather(1, logits.argmax(1, True)).sum() for logits, right in scored))


def answer_loss(logits: Tensor, right: Tensor) -> Tensor:
    """Mean cross entropy. Several answers may be `right`, as concepts can share a spelling."""
    # For any right answer a, P(right) = P(a) / P(a | right). `logsumexp` is much slower.
    of_best, best = logits.masked_fill(~right, RULED_OUT).log_softmax(1).max(1)
    of_all = logits.log_softmax(1).gather(1, best[:, None])[:, 0]
    # A val question's answer may be one that its program rules out.
    return ((of_best - of_all) * (right & (logits > RULED_OUT / 2)).any(1)).mean()


def _run(model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
    logits = execute(model, batch.programs, batch.scenes).logits
    return logits, model.spelling.spellings == upload(batch.answers[:, None], logits.device)


def _optimizer(model: Model, rate: float) -> torch.optim.Optimizer:
    settings, scalars = model.settings, model.scalars()
    known = set(scalars)
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in model.parameters() if parameter not in known]},
        {"params": scalars, "lr": rate * settings.scalar_rate_factor},
    ]
    return torch.optim.Adam(groups, rate, fused=True)
