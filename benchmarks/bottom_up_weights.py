"""Checks `bottom-up` with its real weights against rows of LXMERT's files, which Caffe wrote.

Caffe's boxes are the regions that it pooled, so given those, the features and labels should come
back. Its images were scaled by OpenCV and ours by Pillow, so they cannot be equal. The command
fails below limits that are a guess: wrong weights, colours or layers fall far short of them.
"""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from measuring import report
from torch.nn.functional import cosine_similarity

from scenemill.cli.output import JsonFlag
from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.ops.boxes import iou
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import open_detector
from scenemill.schema.errors import InputError
from scenemill.schema.regions import ATTRIBUTE_IDS, BOXES, CLASS_IDS, FEATURES, Regions
from scenemill.sources.features.layouts import open_features
from scenemill.sources.image_files import find_images

LEAST = {"feature_cosine": 0.9, "same_class": 0.7}


def main(
    rows: Annotated[Path, typer.Argument(help="A TSV of LXMERT's, such as gqa_testdev_obj36.")],
    images: Annotated[Path, typer.Argument(help="A folder or zip with those images.")],
    detector: Annotated[str, typer.Option(help="A file of weights; else the hub's.")] = "bottom-up",
    count: int = 10,
    as_json: JsonFlag = False,
) -> None:
    """Each figure is a mean over Caffe's boxes. `found` is the share that ours find at IoU 0.5."""
    files = find_images([images])
    listed = (row for part in open_features(rows).parts() for row in part())
    usable = (row for row in listed if isinstance(row, Regions) and row.image_id in files)
    if not (chosen := list(islice(usable, count))):
        raise InputError(f"{images}: has none of the images of {rows}")
    settings = SceneSettings(min_boxes=36, max_boxes=36, precision="float32")
    extractor, measured = Extractor(open_detector(detector), settings), []
    for row in chosen:
        file, arrays = files[row.image_id], {k: torch.tensor(a) for k, a in row.arrays.items()}
        (given,) = extractor.scenes([file], {row.image_id: row.arrays[BOXES]})
        (own,) = extractor.scenes([file])
        features = torch.from_numpy(given.features).float()
        measured.append(
            {
                "feature_cosine": cosine_similarity(features, arrays[FEATURES]),
                "same_class": given.likeliest[CLASS_IDS] == row.arrays[CLASS_IDS],
                "same_attribute": given.likeliest[ATTRIBUTE_IDS] == row.arrays[ATTRIBUTE_IDS],
                "found": iou(arrays[BOXES][:, None], torch.from_numpy(own.boxes)).amax(1) >= 0.5,
            }
        )
    means = {key: float(np.concatenate([m[key] for m in measured]).mean()) for key in measured[0]}
    report({key: round(mean, 3) for key, mean in means.items()} | {"images": len(chosen)}, as_json)
    if any(means[key] < least for key, least in LEAST.items()):
        sys.exit(f"these are not the features of {rows}: expected at least {LEAST}")


if __name__ == "__main__":
    try:
        typer.run(main)
    except InputError as error:
        sys.exit(f"error: {error}")
