"""Fits a network to its examples. The parser and the question writer share this."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from scenemill.parse.seq2graph.grammar import COPY, END
from scenemill.parse.seq2graph.network import Network
from scenemill.store.shards import SCRATCH
from scenemill.train.checkpoint import History
from scenemill.train.loop import Training, fit, warmup_then_linear_decay
from scenemill.train.parser.examples import Examples
from scenemill.train.parser.examples.batches import Batch, Batches
from scenemill.train.parser.settings import ParserTraining, Size

_WARMUP_STEPS = 100


def fit_network(
    title: str,
    network: Network,
    examples: Examples,
    settings: ParserTraining,
    size: Size,
    folder: Path,
    validate: Callable[[], float] | None = None,
) -> History:
    """Leaves the weights that `validate` scores best; without it, the last.

    `folder` gets the curves, and in its scratch the checkpoint.
    """
    groups = _parameter_groups(network, settings.pretrained_learning_rate)
    optimizer = torch.optim.AdamW(
        groups, size.learning_rate, betas=(0.9, 0.98), weight_decay=size.weight_decay, fused=True
    )
    training = Training(
        title=title,
        model=network,
        optimizer=optimizer,
        steps=size.steps,
        batches=Batches(examples, network.encoder, size, settings.seed),
        loss=partial(loss, network),
        schedule=warmup_then_linear_decay(_WARMUP_STEPS, size.steps),
        seed=settings.seed,
        clip_norm=1.0,
        validate=validate,
        validate_steps=size.validate_steps,
    )
    return fit(training, folder / SCRATCH)


def loss(network: Network, batch: Batch) -> Tensor:
    """The mean negative log probability of an example's actions."""
    actions, spans, _ = network(
        network.encoder(batch.features, batch.lengths),
        batch.slots,
        functional.pad(batch.actions[:, :-1], (1, 0), value=END),
        functional.pad(batch.spans[:, :-1], (1, 0)),
        network.rules.fits[batch.slots],
    )
    # Padding costs nothing: END is all that fits its slot.
    action = actions.gather(2, batch.actions[..., None])[..., 0]
    span = spans.gather(2, batch.spans[..., None])[..., 0]
    return -(action + span * (batch.actions == COPY)).sum(1).mean()


def _parameter_groups(network: Network, pretrained_rate: float) -> list[dict[str, Any]]:
    pretrained = network.encoder.pretrained
    slow = list(pretrained.parameters()) if pretrained else []
    if pretrained and not pretrained_rate:
        pretrained.requires_grad_(False)
    others = [p for p in network.parameters() if not any(p is other for other in slow)]
    return [{"params": others}, {"params": slow, "lr": pretrained_rate}]
