"""Times the detector's training beside stock detectron2's, and sets their losses side by side.

Both start from the same weights, and take the same batches with the same optimizer. Ours reads
and decodes its JPEGs as it goes; stock gets them decoded, and has no attribute head. On a CPU the
defaults are smaller than the published training, which would take minutes a step.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from detector_inputs import MODELS, clock, device_name, image_files, write_detector
from detectron2.utils.events import EventStorage
from measuring import report
from stock_detectron2 import Inputs, Options, best_options, lay_out, stock_inputs, stock_model
from torch import Tensor

from scenemill.cli.output import JsonFlag
from scenemill.featurize.annotations import Annotation
from scenemill.featurize.detector.modeling.folding import fold_while_training
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.modeling.weights import load_detector
from scenemill.featurize.device import default_device, fast_precision
from scenemill.schema.image import ImageFile
from scenemill.sources.images import read_header
from scenemill.store.tables import ImageRecord
from scenemill.train.detector.examples import Batch, Examples
from scenemill.train.detector.job import CLIP_NORM, detector_training
from scenemill.train.detector.settings import DetectorTraining
from scenemill.train.loop import fit, warmup_then_linear_decay

ON_GPU = torch.cuda.is_available()
OBJECTS = 16  # an image, about as in GQA
_CURVE_POINTS = 4


def main(
    images: Annotated[Path | None, typer.Option(help="Photographs; else generated JPEGs.")] = None,
    steps: Annotated[int, typer.Option(min=4)] = 200 if ON_GPU else 12,
    batch_size: int = 16 if ON_GPU else 2,
    shorter_side: int = 600 if ON_GPU else 224,
    regions: int = 512 if ON_GPU else 64,
    model: Annotated[list[str], typer.Option(help=" or ".join(MODELS))] = list(MODELS),  # noqa: B006
    as_json: JsonFlag = False,
) -> None:
    """`ours` and `baseline` are images a second, on the model with the lower ratio."""
    sizes = {"steps": steps, "batch_size": batch_size, "regions_per_image": regions}
    models = {}
    with tempfile.TemporaryDirectory() as name:
        files = image_files(images, steps * batch_size, Path(name))
        for each in model:
            architecture = MODELS[each].model_copy(update={"shorter_side": shorter_side})
            # The attribute head runs, but adds nothing to a loss that stock must match.
            settings = DetectorTraining(
                architecture=architecture,
                precision="half",
                attribute_weight=0,
                learning_rate=0.002,
                **sizes,
            )
            models[each] = measure(settings, files, Path(name, each))
    worst = min(models.values(), key=lambda figures: figures["ratio"])
    headline = {key: worst[key] for key in ("ours", "baseline", "ratio")}
    sizes["shorter_side"] = shorter_side
    report(headline | {"models": models, **sizes, "device": device_name()}, as_json)


def measure(settings: DetectorTraining, files: list[ImageFile], scratch: Path) -> dict[str, Any]:
    write_detector(settings.architecture, files[0], scratch)
    detector = load_detector(scratch)
    by_id = {file.image_id: file for file in files}
    examples = Examples(map(annotate, files), by_id, detector.vocabulary, settings)
    batches = [stock_inputs(batch) for batch in examples.batches(0)]
    trial = batches[: 8 if ON_GPU else 3]
    options = best_options(
        lambda options: 1 / train_stock(detector, trial, settings, options)[0], ("channels_last",)
    )
    baseline, stock_losses = train_stock(detector, batches, settings, options)
    ours, losses = train_ours(detector, examples, scratch / "scratch")
    figures = {"ours": ours, "baseline": baseline, "ratio": ours / baseline}
    return {key: round(value, 3) for key, value in figures.items()} | {
        "losses": {"ours": curve(losses), "baseline": curve(stock_losses)},
        "stock": options._asdict(),
    }


def train_ours(detector: Detector, examples: Examples, scratch: Path) -> tuple[float, list[Tensor]]:
    """Images a second after the first quarter of the steps, and each step's loss."""
    detector.trunk.freeze(2)
    training = detector_training(fold_while_training(detector), examples, set())
    losses, sizes, started = [], [], []

    def loss(batch: Batch) -> Tensor:
        if len(losses) == training.steps // 4:
            started.append(clock())
        losses.append((value := training.loss(batch)).detach())
        sizes.append(len(batch.images.sizes) if started else 0)
        return value

    fit(replace(training, loss=loss), scratch)
    return sum(sizes) / (clock() - started[0]), losses


def train_stock(
    ours: Detector, batches: list[Inputs], settings: DetectorTraining, options: Options
) -> tuple[float, list[Tensor]]:
    """As `train_ours`."""
    model, device = stock_model(ours, settings.regions_per_image), default_device()
    lay_out(model, options)
    learning = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.SGD(
        learning, settings.learning_rate, 0.9, weight_decay=settings.weight_decay, foreach=True
    )
    factor = warmup_then_linear_decay(settings.warmup_steps, settings.steps)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    # float16 with loss scaling on a GPU, as in detectron2's AMPTrainer; bfloat16 on a CPU.
    scaler = torch.GradScaler(device.type, init_scale=256, enabled=ON_GPU)
    losses, untimed = [], max(1, len(batches) // 4)
    with EventStorage():
        for step, inputs in enumerate(batches):
            if step == untimed:
                started = clock()
            with torch.autocast(device.type, enabled=fast_precision(device) != torch.float32):
                loss = sum(model(inputs).values())
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(learning, CLIP_NORM, foreach=True)
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            losses.append(loss.detach())
    return sum(map(len, batches[untimed:])) / (clock() - started), losses


def annotate(file: ImageFile) -> Annotation:
    """Random boxes, of a few classes so that the loss has something to learn."""
    (width, height, _), random = read_header(file), np.random.default_rng(int(file.image_id))
    sides = random.uniform(0.1, 0.6, (OBJECTS, 2))
    corners = random.random((OBJECTS, 2)) * (1 - sides)
    boxes = np.hstack([corners, corners + sides]) * [width, height, width, height]
    classes, attributes = random.integers(2, 12, OBJECTS), random.integers(2, 12, (OBJECTS, 1))
    image = ImageRecord(file.image_id, width, height, "", False)
    return Annotation(image, boxes.astype(np.float32), classes, attributes)


def curve(losses: list[Tensor]) -> list[float]:
    """The mean loss in each quarter of the steps."""
    parts = torch.stack(losses).float().tensor_split(_CURVE_POINTS)
    return [round(part.mean().item(), 3) for part in parts]


if __name__ == "__main__":
    typer.run(main)
