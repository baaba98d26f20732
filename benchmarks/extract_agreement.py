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
from scenemill.featurize.detector.folder import read_vocabulary, trained_images
from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.inference.extractor import Detected, Extractor
from scenemill.featurize.detector.inference.rcnn import RcnnPredictor
from scenemill.featurize.detector.modeling.weights import load_detector
from scenemill.featurize.detector.ops.boxes import iou
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import open_detector
from scenemill.pipelines.run.folder import RECIPE, RunFolder
from scenemill.recipe import load_recipe
from scenemill.schema.image import ImageFile
from scenemill.sources.image_files import find_images
from scenemill.train.detector.evaluation import SELECTION
from scenemill.train.detector.metrics import DetectionMetrics

MATCHING_IOU = 0.9
NUDGED_SHARE = 0.05


def main(
    run: Annotated[Path, typer.Argument(help="A run that has trained a detector.")],
    training: Annotated[bool, typer.Option(help="Use its training images.")] = False,
    images: Annotated[Path | None, typer.Option(help="Use those here that it never saw.")] = None,
    count: Annotated[int, typer.Option(min=1)] = 1000,
    as_json: JsonFlag = False,
) -> None:
    """`matched` is the percentage of kept boxes that the other path has too, with their class."""
    recipe, outputs = load_recipe(run / RECIPE), RunFolder(run)
    folder, figures = outputs.output("detector").folder, {}
    if images:
        seen = trained_images(folder)
        files = [file for key, file in find_images([images]).items() if key not in seen][:count]
    else:
        vocabulary = read_vocabulary(folder)
        annotations = Annotations(outputs.output("ingest"), vocabulary, recipe.vocabulary.source)
        truths = list(islice(annotations.annotated(held_out=not training), count))
        known = find_images(recipe.data.image_sources)
        files = [known[truth.image.image_id] for truth in truths]
        for name, path in (("fast", fast_path), ("plain", plain_path)):
            found, metrics = by_image(path(folder, SELECTION), files), DetectionMetrics(vocabulary)
            for truth in truths:
                metrics.add(found[truth.image.image_id], truth)
            figures[f"{name}_mAP"] = round(metrics.figures()["mAP"], 2)
    plain = by_image(plain_path(folder, recipe.scenes), files)
    for name, path in (("matched", fast_path), ("matched_after_nudging", nudged_path)):
        found = by_image(path(folder, recipe.scenes), files)
        matched = np.concatenate([matches(found[key], plain[key]) for key in plain])
        figures[name] = round(100 * matched.mean(), 2)
    boxes = sum(len(each.classes) for each in plain.values())
    report(figures | {"images": len(files), "boxes": boxes, "device": device_name()}, as_json)


def by_image(extractor: Extractor, files: list[ImageFile]) -> dict[str, Detected]:
    return {each.scene.image_id: each for each in extractor.detections(files)}


def fast_path(folder: Path, settings: SceneSettings) -> Extractor:
    return Extractor(open_detector(folder), settings)


def plain_path(folder: Path, settings: SceneSettings) -> Extractor:
    plain = Extractor(
        open_detector(folder), settings.model_copy(update={"precision": "float32", "batch_size": 1})
    )
    plain.predictor = RcnnPredictor(load_detector(folder).to(plain.device))
    plain.device_decodes = False
    return plain


def nudged_path(folder: Path, settings: SceneSettings) -> Extractor:
    """For scale: the plain path, with a few colour values one level of 255 higher or lower."""
    plain = plain_path(folder, settings)
    feature_maps = plain.predictor.model.feature_maps

    def nudged(images: Images) -> list[torch.Tensor]:
        draws = torch.rand_like(images.pixels, dtype=torch.float32)
        steps = (draws < NUDGED_SHARE / 2).int() - (draws > 1 - NUDGED_SHARE / 2).int()
        return feature_maps(images._replace(pixels=(images.pixels + steps).clamp(0, 255)))

    torch.manual_seed(0)
    plain.predictor.model.feature_maps = nudged
    return plain


def matches(first: Detected, second: Detected) -> np.ndarray:
    """For each box of either, whether the other has it."""
    overlaps = iou(torch.tensor(first.scene.boxes)[:, None], torch.tensor(second.scene.boxes))
    same = (overlaps.numpy() >= MATCHING_IOU) & (first.classes[:, None] == second.classes)
    return np.concatenate([same.any(1), same.any(0)])


if __name__ == "__main__":
    typer.run(main)
