"""Times a reasoner's training and answering, beside the plain version that the tests keep.

The model has the published size: 1935 inputs, 300-d embeddings, batches of 256. Batches are read
shuffled from shards, so two questions of one batch seldom share a scene.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
import typer
from measuring import processor, report
from reasoner_load import generated_questions, write_random_scenes, write_shards
from torch import Tensor

from scenemill.cli.output import JsonFlag
from scenemill.featurize.device import default_device
from scenemill.store.dataset import MANIFEST
from scenemill.store.examples import Examples, read_examples
from scenemill.store.scenes import SceneStore
from scenemill.train.loop import Training, fit
from scenemill.train.reasoner.bank import Batch, SceneBank
from scenemill.train.reasoner.models import Model, build_model
from scenemill.train.reasoner.phases import Phase
from scenemill.train.reasoner.settings import ReasonerSettings
from scenemill.train.reasoner.shard_folder import read_concept_table
from scenemill.train.reasoner.training import answer_loss, count_right, training_of

sys.path.append(str(Path(__file__).parents[1]))
from tests.train.cco.plain import PlainCco
from tests.train.fol.plain import PlainFol

WARM_UP_STEPS = 3


def main(
    model: Literal["cco", "fol"] = "cco",
    objects: Annotated[int, typer.Option(min=1, help="Boxes in each scene.")] = 36,
    scenes: Annotated[int, typer.Option(min=1000)] = 20_000,
    questions: Annotated[
        list[Path] | None, typer.Option(help="GQA files, in place of generated programs.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Timed batches: 200 on a GPU, else 12.")
    ] = None,
    plain_questions: Annotated[int, typer.Option(min=1, help="The baseline's batch.")] = 256,
    stream: Annotated[bool, typer.Option(help="Read scenes from disk for each batch.")] = False,
    keep: Annotated[Path | None, typer.Option(help="Keep the scenes here between runs.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """`ours` and `baseline` are questions a second in training."""
    device = default_device()
    steps = steps or (200 if device.type == "cuda" else 12)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = (keep or scratch) / f"{scenes}-scenes-of-{objects}"
        if not (folder / MANIFEST).exists():
            write_random_scenes(folder, scenes, objects)
        store = SceneStore(folder)
        files = questions or generated_questions(scratch / "sample")
        shards = write_shards(scratch / "shards", files, scenes)
        examples = read_examples(shards, "train")
        torch.manual_seed(0)
        settings = ReasonerSettings(model=model, top_down=model == "fol")
        reasoner = build_model(read_concept_table(shards, store), settings, store.layout)
        reasoner.start_from_words()
        bank = SceneBank(store, examples.scenes, device, 0 if stream else None)
        epoch = Phase("timed", np.ones(len(examples), bool), epochs=1)
        training = training_of(reasoner.to(device), examples, examples, bank, epoch)
        ours = time_ours(reasoner, training, examples, bank, steps, scratch / "state")
        plain = time_plain(reasoner, training, examples, bank, plain_questions)
    result = compare(ours[0], plain[0]) | {
        "answering": compare(ours[1], plain[1]),
        "model": model,
        "objects": objects,
        "scenes": scenes,
        "resident": bank.resident,
        "programs": "given" if questions else "generated",
        "steps_a_program": round(examples.programs.lengths.mean().item(), 2),
        "parameters": sum(parameter.numel() for parameter in reasoner.parameters()),
        "device": torch.cuda.get_device_name() if device.type == "cuda" else processor(),
    }
    report(result, as_json)


def time_ours(
    model: Model,
    training: Training[Batch],
    examples: Examples,
    bank: SceneBank,
    steps: int,
    scratch: Path,
) -> tuple[float, float]:
    """Questions a second through the real training loop, and through its validation."""
    started, sizes = [], []

    def batches(start: int) -> Iterator[Batch]:
        for step, batch in enumerate(training.batches(start)):
            sizes.append(len(batch.answers))
            if step == WARM_UP_STEPS:
                started.append(now())
            yield batch

    fit(replace(training, steps=WARM_UP_STEPS + steps, batches=batches, validate=None), scratch)
    trained = sum(sizes[WARM_UP_STEPS:]) / (now() - started[0])
    rng, size = np.random.default_rng(1), model.settings.batch_size
    _, one_on_each_scene = np.unique(examples.scenes, return_index=True)  # so that none is shared
    warm, timed = (
        rng.permutation(one_on_each_scene)[: n * size] for n in (WARM_UP_STEPS, 2 * steps)
    )
    count_right(model, examples.take(warm), bank)
    return trained, rate(len(timed), lambda: count_right(model, examples.take(timed), bank))


def time_plain(
    model: Model, training: Training[Batch], examples: Examples, bank: SceneBank, count: int
) -> tuple[float, float]:
    """The same for one batch, which is already in memory, a question at a time."""
    plain = PlainCco if model.settings.model == "cco" else PlainFol
    batch = next(bank.batches([examples.take(np.arange(count))]))
    answers = torch.as_tensor(batch.answers, device=batch.scenes.device)

    def logits() -> Tensor:
        rows = np.arange(count)[:, None]
        each = (plain(model, batch.programs.take(i).steps, batch.scenes.take(i)) for i in rows)
        return torch.stack([one.logits() for one in each])

    def train() -> None:
        training.optimizer.zero_grad()
        answer_loss(logits(), model.spelling.spellings == answers[:, None]).backward()
        training.optimizer.step()

    with torch.no_grad():
        answered = rate(count, lambda: logits().argmax(1).tolist())
    model.train()
    return rate(count, train), answered


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def rate(count: int, work: Callable[[], object]) -> float:
    started = now()
    work()
    return count / (now() - started)


def compare(ours: float, plain: float) -> dict[str, Any]:
    return {"ours": round(ours, 1), "baseline": round(plain, 1), "ratio": round(ours / plain, 2)}


if __name__ == "__main__":
    typer.run(main)
