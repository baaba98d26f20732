"""The reasoner's training job."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scenemill.featurize.device import default_device
from scenemill.schema.errors import InputError
from scenemill.store.examples import Examples
from scenemill.store.scenes import SceneStore
from scenemill.train.cco.executor import RULED_OUT, execute
from scenemill.train.cco.model import Cco
from scenemill.train.checkpoint import History
from scenemill.train.loop import Training, fit, shuffled_batches, warmup_then_linear_decay
from scenemill.train.reasoner.concepts import ConceptTable
from scenemill.train.reasoner.scenes import SceneBank
from scenemill.train.reasoner.settings import ReasonerSettings

HELD_BACK_SHARE = 0.1
CLIP_NORM = 5.0


def choose_validation(
    train: Examples, val: Examples, settings: ReasonerSettings
) -> tuple[Examples, Examples, str]:
    """What to learn from, what to stop on, and the latter's name. Only balanced questions judge."""
    if val.balanced.sum() >= settings.least_val_questions:
        return train, val.take(np.flatnonzero(val.balanced)), "val"
    images = np.unique(train.scenes[train.balanced])
    if len(images) < 2:
        raise InputError(
            f"reasoner: with fewer than {settings.least_val_questions} val questions, balanced "
            f"training questions on two images or more are needed; there are {len(images)}"
        )
    # The split does not follow the seed, so that runs with other seeds can be compared.
    chosen = np.random.default_rng(0).permutation(images)
    held = np.isin(train.scenes, chosen[: math.ceil(len(images) * HELD_BACK_SHARE)])
    judged = np.flatnonzero(held & train.balanced)
    return train.take(np.flatnonzero(~held)), train.take(judged), "part of train"


def train_reasoner(
    table: ConceptTable,
    train: Examples,
    val: Examples,
    store: SceneStore,
    settings: ReasonerSettings,
    scratch: Path,
) -> tuple[Cco, History]:
    """The model at its best epoch. The history's scores are accuracies on `val`, in percent."""
    device = default_device()
    torch.manual_seed(settings.seed)
    model = Cco(table, settings, store.layout)
    model.start_from_words()
    model.to(device)
    rows = np.concatenate([train.scenes, val.scenes])
    bank = SceneBank(store, rows, device, settings.resident_gigabytes)

    def run(batch: Examples) -> tuple[Tensor, Tensor]:
        logits = execute(model, batch.programs, bank.batch(batch.scenes)).logits
        answers = torch.as_tensor(batch.answers, device=device)
        return logits, model.spelling.spellings == answers[:, None]

    def batches(start: int) -> Iterator[Examples]:
        order = shuffled_batches(len(train), settings.batch_size, settings.seed, start)
        return map(train.take, order)

    def validate() -> float:
        hits = torch.zeros((), device=device)
        for part in np.array_split(np.arange(len(val)), math.ceil(len(val) / settings.batch_size)):
            logits, right = run(val.take(part))
            hits += right.gather(1, logits.argmax(1, keepdim=True)).sum()
        return 100 * hits.item() / len(val)

    epoch_steps = math.ceil(len(train) / settings.batch_size)
    steps = settings.epochs * epoch_steps
    training = Training(
        title="reasoner",
        model=model,
        optimizer=_optimizer(model, settings),
        steps=steps,
        batches=batches,
        loss=lambda batch: answer_loss(*run(batch)),
        schedule=warmup_then_linear_decay(settings.warmup_steps, steps),
        seed=settings.seed,
        clip_norm=CLIP_NORM,
        validate=validate,
        validate_steps=epoch_steps,
        patience=settings.patience,
    )
    return model, fit(training, scratch)


def answer_loss(logits: Tensor, right: Tensor) -> Tensor:
    """Mean cross entropy. Several answers may be `right`, as concepts can share a spelling."""
    return (logits.logsumexp(1) - logits.masked_fill(~right, RULED_OUT).logsumexp(1)).mean()


def _optimizer(model: Cco, settings: ReasonerSettings) -> torch.optim.Optimizer:
    scalars = model.scalars()
    known = set(scalars)
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in model.parameters() if parameter not in known]},
        {"params": scalars, "lr": settings.learning_rate * settings.scalar_rate_factor},
    ]
    return torch.optim.Adam(groups, settings.learning_rate, fused=True)
