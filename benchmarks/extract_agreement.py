"""Compares a run's fast extraction with a plain one: float32, norms unfolded, no batches."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from detector_inputs import device_name
from measuring import report

from scenemill.cli.output import JsonFlag
from scenemill.featurize.annotations import Annotations
from scenemill.featurize.detector.boxes import iou
from scenemill.featurize.detector.extraction import Detected, Extractor
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.detector.weights import load_detector
from scenemill.pipelines.run_folder import RECIPE, RunFolder
from scenemill.recipe import load_recipe
from scenemill.schema.image import ImageFile
from scenemill.sources.images import find_images
from scenemill.train.detector.evaluation import SELECTION
from scenemill.train.detector.metrics import DetectionMetrics

MATCHING_IOU = 0.9


def main(
    run: Annotated[Path, typer.Argument(help="A run that has trained a detector.")],
    training: Annotated[bool, typer.Option(help="Use its training images.")] = False,
    count: Annotated[int, typer.Option(min=1)] = 1000,
    as_json: JsonFlag = False,
) -> None:
    """`matched` is the percentage of kept boxes that the other path has too, with their class."""
    torch.backends.cudnn.allow_tf32 = False
    recipe, outputs = load_recipe(run / RECIPE), RunFolder(run)
    folder = outputs.output("detector").folder
    vocabulary = load_detector(folder).vocabulary
    annotations = Annotations(outputs.output("ingest"), vocabulary, recipe.vocabulary.source)
    truths = list(islice(annotations.annotated(held_out=not training), count))
    known = find_images(recipe.data.image_sources)
    files = [known[truth.image.image_id] for truth in truths]
    fast, plain = both_paths(folder, recipe.scenes, files)
    matched = np.concatenate([matches(fast[key], plain[key]) for key in plain])
    figures = {"images": len(files), "matched": round(100 * matched.mean(), 2)}
    for name, found in zip(("fast", "plain"), both_paths(folder, SELECTION, files), strict=True):
        metrics = DetectionMetrics(vocabulary)
        for truth in truths:
            metrics.add(found[truth.image.image_id], truth)
        figures[f"{name}_mAP"] = round(metrics.figures()["mAP"], 2)
    report(figures | {"boxes": len(matched) // 2, "device": device_name()}, as_json)


def both_paths(
    folder: Path, settings: SceneSettings, files: list[ImageFile]
) -> list[dict[str, Detected]]:
    fast = Extractor(folder, settings)
    plain = Extractor(folder, settings.model_copy(update={"precision": "float32", "batch_size": 1}))
    plain.detector, plain.device_decodes = load_detector(folder).to(plain.device), False
    return [
        {each.scene.image_id: each for each in path.detections(files)} for path in (fast, plain)
    ]


def matches(first: Detected, second: Detected) -> np.ndarray:
    """For each box of either, whether the other has it."""
    overlaps = iou(torch.tensor(first.scene.boxes)[:, None], torch.tensor(second.scene.boxes))
    same = (overlaps.numpy() >= MATCHING_IOU) & (first.classes[:, None] == second.classes)
    return np.concatenate([same.any(1), same.any(0)])


if __name__ == "__main__":
    typer.run(main)
