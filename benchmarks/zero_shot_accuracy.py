"""Scores `zero-shot` on GQA's scene graphs: its names for the annotated boxes, and its recall."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from detector_inputs import device_name
from measuring import report

from scenemill.cli.output import JsonFlag
from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.ops.boxes import iou
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import open_detector
from scenemill.featurize.ready.settings import ReadyDetector
from scenemill.featurize.vocabulary.lemmas import attribute_lemma, name_lemma
from scenemill.sources.image_files import find_images

FEW_BOXES = 36


def main(
    graphs: Annotated[Path, typer.Argument(help="Such as val_sceneGraphs.json.")],
    images: Path,
    label_model: str | None = None,
    precision: str = "half",
    recall: Annotated[bool, typer.Option(help="Also find boxes, which doubles the time.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Percentages of all annotated boxes, whether the built-in list has their names or not."""
    files = find_images([images])
    scenes = json.loads(graphs.read_text()).items()
    objects = {key: list(scene["objects"].values()) for key, scene in scenes if scene["objects"]}
    boxes = {
        key: np.array([[o["x"], o["y"], o["x"] + o["w"], o["y"] + o["h"]] for o in own], "f4")
        for key, own in objects.items()
    }
    spec = open_detector(ReadyDetector(label_model=label_model))
    extractor = Extractor(spec, SceneSettings(precision=precision))
    lemmas = np.array([name_lemma(name) for name in spec.vocabulary.classes.names])
    truths = {key: np.array([name_lemma(o["name"]) for o in own]) for key, own in objects.items()}
    chosen, hits, counts = [files[key] for key in objects], defaultdict(list), []
    for scene in extractor.scenes(chosen, boxes):
        truth = truths[scene.image_id]
        scores = scene.vectors[:, : len(lemmas)].astype("f4")
        scores[:, spec.vocabulary.classes.columns["<NULL>"]] = 0
        hits["named"] += list(lemmas[scene.likeliest["class_ids"]] == truth)
        hits["named_in_five"] += list((lemmas[(-scores).argsort()[:, :5]] == truth[:, None]).any(1))
        hits["in_the_list"] += list(np.isin(truth, lemmas))
        for found, annotated in zip(scene.attributes, objects[scene.image_id], strict=True):
            if wanted := set(map(attribute_lemma, annotated["attributes"])):
                hits["attribute_where_annotated"].append(attribute_lemma(found) in wanted)
    for scene in extractor.scenes(chosen if recall else []):
        overlaps = iou(torch.tensor(boxes[scene.image_id])[:, None], torch.tensor(scene.boxes))
        found = overlaps.numpy() >= 0.5
        same = lemmas[scene.likeliest["class_ids"]] == truths[scene.image_id][:, None]
        hits["recall"] += list(found.any(1))
        hits[f"recall_of_best_{FEW_BOXES}"] += list(found[:, :FEW_BOXES].any(1))
        hits["found_and_named"] += list((found & same).any(1))
        counts.append(len(scene.boxes))
    figures = {name: round(100 * float(np.mean(values)), 1) for name, values in hits.items()}
    sizes = {"images": len(objects), "annotated_boxes": len(hits["named"])}
    sizes |= {"boxes_an_image": round(float(np.mean(counts)), 1)} if counts else {}
    report(figures | sizes | {"device": device_name()}, as_json)


if __name__ == "__main__":
    typer.run(main)
