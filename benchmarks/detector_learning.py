"""Trains a small Faster R-CNN on real photographs, beside stock detectron2, and scores both.

Both start from the same ImageNet weights and heads, and take the same batches of GQA's ten
commonest classes with the same optimizer. Each is scored on val through its own inference. Stock's
lets a box carry several classes, which raises mAP, so our weights also go through that.
"""

import tempfile
import time
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from detector_inputs import device_name
from detectron2.modeling import GeneralizedRCNN
from detectron2.utils.events import EventStorage
from measuring import report
from stock_detectron2 import Options, lay_out, stock_inputs, stock_model

from scenemill.cli.output import JsonFlag
from scenemill.featurize.annotations import PADDING, Annotation, Annotations
from scenemill.featurize.detector.inference.batching import read_for
from scenemill.featurize.detector.inference.extractor import Detected
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.modeling.weights import load_detector
from scenemill.featurize.detector.settings import Architecture
from scenemill.featurize.device import default_device, has_bfloat16
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.io.files import read_json
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import Recipe
from scenemill.schema.image import ImageFile
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import UNKNOWN, Vocabulary
from scenemill.sources.discovery import find_gqa
from scenemill.sources.image_files import find_images
from scenemill.sources.settings import DataSettings
from scenemill.store.tables import VOCABULARY
from scenemill.train.detector.evaluation import SELECTION, evaluate_detector
from scenemill.train.detector.examples import Examples
from scenemill.train.detector.job import CLIP_NORM, initial_trunk, train_detector
from scenemill.train.detector.metrics import DetectionMetrics
from scenemill.train.detector.settings import DetectorTraining
from scenemill.train.loop import warmup_then_linear_decay

CLASSES = 10
TRAINING = DetectorTraining(
    architecture=Architecture(
        depth=50,
        shorter_side=224,
        longer_side=352,
        anchor_sizes=(24, 48, 96, 192),
        pooled_size=3,
        proposals=100,
    ),
    pretrained="timm/resnet50.a1_in1k",
    batch_size=2,
    optimizer="adamw",
    learning_rate=1e-4,
    warmup_steps=50,
    regions_per_image=32,
    attribute_weight=0,  # stock has no such head
    precision="half",
    loader_workers=0,
)


def main(
    gqa: Annotated[Path, typer.Argument(help="GQA's layout, with photographs and graphs.")],
    steps: int = 1500,
    seeds: Annotated[list[int], typer.Option("--seed")] = [0, 1],  # noqa: B006
    as_json: JsonFlag = False,
) -> None:
    """Every figure is mAP at IoU 0.5 on val, or minutes of training."""
    with tempfile.TemporaryDirectory() as name:
        vocabulary, train, val = common_objects(gqa, Path(name, "run"))
        files, runs = find_images(find_gqa(gqa).images), []
        for seed in seeds:
            settings = TRAINING.model_copy(update={"steps": steps, "seed": seed})
            examples = Examples(train, files, vocabulary, settings)
            runs.append(compare(examples, vocabulary, val, files, Path(name, str(seed))))
            typer.echo(runs[-1], err=True)
    sizes = {"train": len(train), "val": len(val), "steps": steps}
    classes = vocabulary.classes.names[-CLASSES:]
    report({"seeds": runs, "classes": classes, **sizes, "device": device_name()}, as_json)


def common_objects(gqa: Path, run: Path) -> tuple[Vocabulary, list[Annotation], list[Annotation]]:
    """The vocabulary, and the images of train and of val with only the objects that it names."""
    data = DataSettings(gqa=find_gqa(gqa))
    recipe = Recipe(data=data, vocabulary=VocabularySettings(classes=CLASSES + 2))
    ingest, labels = (state.output for state in Runner(recipe, run).run(until="vocabulary"))
    vocabulary = read_json(labels.folder / VOCABULARY, Vocabulary)
    splits: tuple[list[Annotation], list[Annotation]] = [], []
    for held_out, kept in enumerate(splits):
        for each in Annotations(ingest, vocabulary, None).annotated(bool(held_out)):
            if (named := each.classes != vocabulary.classes.columns[UNKNOWN]).any():
                blank = np.full((named.sum(), 1), PADDING)
                own = {"boxes": each.boxes[named], "classes": each.classes[named]}
                kept.append(replace(each, attributes=blank, **own))
    return vocabulary, *splits


def compare(
    examples: Examples,
    vocabulary: Vocabulary,
    val: list[Annotation],
    files: Mapping[str, ImageFile],
    folder: Path,
) -> dict[str, float]:
    """One seed of each."""
    settings = examples.settings
    torch.manual_seed(settings.seed)
    untrained = Detector(settings.architecture, vocabulary, initial_trunk(settings))
    stock = stock_model(deepcopy(untrained), settings.regions_per_image)
    figures = {"untrained": score_stock(stock, untrained, val, files)}
    started = time.perf_counter()
    train_detector(examples, vocabulary, folder, folder / "scratch")
    figures["ours_minutes"] = (time.perf_counter() - started) / 60
    figures["ours"] = evaluate_detector(folder, val, files)[0].figures()["mAP"]
    ours = load_detector(folder)
    figures["ours_through_stock"] = score_stock(stock_model(ours), ours, val, files)
    typer.echo(figures, err=True)
    started = time.perf_counter()
    train_stock(stock, examples)
    figures["stock_minutes"] = (time.perf_counter() - started) / 60
    figures["stock"] = score_stock(stock, untrained, val, files)
    return {name: round(value, 2) for name, value in figures.items()}


def train_stock(model: GeneralizedRCNN, examples: Examples) -> None:
    """detectron2's losses, under our optimizer and schedule."""
    settings = examples.settings
    lay_out(model.train(), Options(channels_last=True))
    learning = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(
        learning, settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
    factor = warmup_then_linear_decay(settings.warmup_steps, settings.steps)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
    with EventStorage():
        for batch in examples.batches(0):
            with mixed_precision():
                loss = sum(model(stock_inputs(batch)).values())
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(learning, CLIP_NORM, foreach=True)
            optimizer.step()
            schedule.step()


@torch.no_grad()
def score_stock(
    model: GeneralizedRCNN, ours: Detector, val: list[Annotation], files: Mapping[str, ImageFile]
) -> float:
    """mAP of stock's own detections, at the threshold that ours is scored at."""
    model.eval().roi_heads.box_predictor.test_score_thresh = SELECTION.score_threshold
    metrics = DetectionMetrics(ours.vocabulary)
    for truth in val:
        pixels, width, height = read_for(ours.architecture.scaling, files[truth.image.image_id])
        image = torch.from_numpy(pixels).permute(2, 0, 1)
        with mixed_precision():
            (output,) = model([{"image": image, "width": width, "height": height}])
        found = output["instances"].to("cpu")
        boxes, scores = found.pred_boxes.tensor.float().numpy(), found.scores.float().numpy()
        scene = Scene(truth.image.image_id, width, height, boxes, scores, np.zeros((len(boxes), 0)))
        metrics.add(Detected(scene, found.pred_classes.numpy() + 1), truth)
    return metrics.figures()["mAP"]


def mixed_precision() -> torch.autocast:
    """bfloat16 where the device has it, as in our training."""
    device = default_device()
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


if __name__ == "__main__":
    typer.run(main)
