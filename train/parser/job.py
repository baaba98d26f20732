"""Trains a parser and writes its folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from scenemill.parse.seq2graph.grammar import COPY, END
from scenemill.parse.seq2graph.network import Network
from scenemill.parse.seq2graph.parser import Parser
from scenemill.schema.question import ProgramQuestion
from scenemill.store.files import write_json
from scenemill.train.checkpoint import History
from scenemill.train.loop import Training, fit, warmup_then_linear_decay
from scenemill.train.parser.batches import Batch, Batches
from scenemill.train.parser.examples import Examples
from scenemill.train.parser.settings import ParserTraining

HISTORY = "history.json"
SETTINGS = "training.json"

_WARMUP_STEPS = 100


def train_parser(
    examples: Examples,
    validation: Sequence[ProgramQuestion],
    settings: ParserTraining,
    folder: Path,
    scratch: Path,
) -> History:
    """Leaves in `folder` the checkpoint that is best on `validation`; with none, the last."""
    torch.manual_seed(settings.seed)
    parser = Parser(settings.architecture, examples.lexicon())
    optimizer = torch.optim.AdamW(
        parser.network.parameters(),
        settings.learning_rate,
        betas=(0.9, 0.98),
        weight_decay=settings.weight_decay,
        fused=True,
    )
    training = Training(
        title="parser",
        model=parser.network,
        optimizer=optimizer,
        steps=settings.steps,
        batches=Batches(examples, parser, settings),
        loss=partial(loss, parser.network),
        schedule=warmup_then_linear_decay(_WARMUP_STEPS, settings.steps),
        seed=settings.seed,
        clip_norm=1.0,
        validate=partial(exact_match, parser, validation) if validation else None,
        validate_steps=settings.validate_steps,
    )
    history = fit(training, scratch)
    parser.save(folder)
    write_json(folder / SETTINGS, settings.model_dump())
    write_json(folder / HISTORY, history)
    return history


def loss(network: Network, batch: Batch) -> Tensor:
    """The mean negative log probability of a question's program."""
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


def exact_match(parser: Parser, questions: Sequence[ProgramQuestion]) -> float:
    """The percentage of questions whose canonical program is parsed exactly."""
    parsed = parser.parse([question.text for question in questions])
    pairs = zip(parsed, questions, strict=True)
    return 100 * sum(ours.program == gold.program for ours, gold in pairs) / len(questions)
