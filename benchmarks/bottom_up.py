"""Sets `bottom-up` beside the reference, with the same weights and pixels, and times both.

The reference is `lxmert/modeling_frcnn.py` of huggingface/transformers-research-projects, with
`tests/config.yaml` of eltoto1219/vltk (commit ea37ee2) beside it in one folder. Without --weights
they are random, scaled so that boxes move and scores differ. Ours goes from JPEG files to scenes;
the reference gets scaled pixels. The command fails if the two disagree in float32.
"""

import runpy
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any
from unittest.mock import MagicMock, patch

import numpy as np
import torch
import typer
import yaml
from detector_inputs import device_name, image_files, seconds_of
from extract import HeavyLayers
from measuring import report

from scenemill.cli.output import JsonFlag
from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.device import default_device
from scenemill.featurize.ready.bottom_up.weights import read_state
from scenemill.featurize.ready.folder import open_detector
from scenemill.schema.image import ImageFile, Scaling
from scenemill.schema.scene import Scene
from scenemill.sources.images import read_resized

BOXES = {"min_boxes": 36, "max_boxes": 36}
LIMITS = {"box_pixels": 0.05, "scores": 1e-3, "features": 2e-3, "other_labels": 0}


def main(
    reference: Annotated[Path, typer.Argument(help="modeling_frcnn.py's folder.")],
    images: Annotated[Path | None, typer.Option(help="Photographs; else generated JPEGs.")] = None,
    weights: Path | None = None,
    count: int = 256 if torch.cuda.is_available() else 4,
    as_json: JsonFlag = False,
) -> None:
    """`ours` and `baseline` are images a second. Features' errors are shares of the largest."""
    with tempfile.TemporaryDirectory() as name:
        files, model = image_files(images, count, Path(name)), build_reference(reference)
        if weights:
            model.load_state_dict(read_state(weights))
        else:
            randomize(model, files[0])
            torch.save(model.state_dict(), weights := Path(name, "weights.bin"))
        inputs, expected = [reference_input(file) for file in files], []
        model(**inputs[0])
        baseline = count / seconds_of(lambda: expected.extend(model(**each) for each in inputs))
        exact, scenes = time_ours(weights, files, "float32")
        fast, _ = time_ours(weights, files, "half")
    errors = [differences(scenes[f.image_id], e) for f, e in zip(files, expected, strict=True)]
    worst = {key: float(max(each[key] for each in errors)) for key in LIMITS}
    figures = fast | {"baseline": round(baseline, 3), "ratio": round(fast["ours"] / baseline, 2)}
    details = {"float32": exact, "largest_differences": worst, "images": count}
    report(figures | details | {"device": device_name()}, as_json)
    if any(worst[key] > limit for key, limit in LIMITS.items()):
        sys.exit(f"the two differ by more than {LIMITS}")


def build_reference(folder: Path) -> torch.nn.Module:
    """Its `utils` only downloads and parses, so a stand-in will do."""

    def section(values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return SimpleNamespace(**{key.upper(): section(each) for key, each in values.items()})

    config = section(yaml.safe_load((folder / "config.yaml").read_text()))
    config.MODEL.DEVICE = str(default_device())
    torch.manual_seed(0)
    with patch.dict(sys.modules, utils=MagicMock()):
        return runpy.run_path(str(folder / "modeling_frcnn.py"))["GeneralizedRCNN"](config).eval()


def reference_input(file: ImageFile) -> dict[str, Any]:
    """BGR less Caffe's mean, at the size that py-bottom-up-attention's script takes."""
    pixels, width, height = read_resized(file, Scaling(600, 1000))
    image = torch.from_numpy(pixels).flip(2) - torch.tensor([102.9801, 115.9465, 122.7717])
    shape = torch.tensor([pixels.shape[:2]])
    return {
        "images": image.permute(2, 0, 1)[None].contiguous().to(default_device()),
        "image_shapes": shape,
        "scales_yx": torch.tensor([[height, width]]) / shape,
        "return_tensors": "pt",
    }


@torch.no_grad()
def randomize(model: Any, file: ImageFile) -> None:
    """One image sets the norms' statistics, and the spread of the class scores."""
    for name, norm in model.named_modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.train().momentum = 1
            norm.weight.uniform_(0.5, 1.5).mul_(0.2 if name.endswith("conv3.norm") else 1)
            norm.bias.normal_(0, 0.2)
    features, layers = model(**reference_input(file))["roi_features"][0], model.roi_heads
    model.eval()
    for layer, spread in ((layers.box_predictor.cls_score, 3), (layers.box_predictor.bbox_pred, 1)):
        layer.weight *= spread / layer(features.to(layer.weight)).std(0).mean()
        layer.bias -= layer(features.to(layer.weight)).mean(0)
    layers.box_predictor.cls_score.bias[-1] += 9  # so that some regions are the background


def time_ours(
    weights: Path, files: list[ImageFile], precision: str
) -> tuple[dict[str, Any], dict[str, Scene]]:
    """The rate, the rate of its convolutions and linear layers alone, and the scenes."""
    extractor = Extractor(open_detector(weights), SceneSettings(precision=precision, **BOXES))
    list(extractor.scenes(files if torch.cuda.is_available() else files[:1]))
    scenes: list[Scene] = []
    ours = len(files) / seconds_of(lambda: scenes.extend(extractor.scenes(files)))
    with HeavyLayers() as layers:
        list(extractor.scenes(files))
    ceiling = len(files) / layers.seconds
    rates = {"ours": ours, "ceiling": ceiling, "share_of_ceiling": ours / ceiling}
    figures = {key: round(rate, 3) for key, rate in rates.items()}
    return figures | {"dtype": str(extractor.dtype)}, {each.image_id: each for each in scenes}


def differences(scene: Scene, expected: dict[str, torch.Tensor]) -> dict[str, float]:
    """The largest of each kind, and how many boxes have another class or attribute."""
    boxes, scores, features, classes, attributes = (
        expected[key][0].numpy()
        for key in ("boxes", "obj_probs", "roi_features", "obj_ids", "attr_ids")
    )
    rows, (of_classes, of_attributes) = np.arange(len(boxes)), np.split(scene.vectors, [1602], 1)
    # Vectors are stored in float16, in which two labels may tie.
    same = of_classes[rows, classes] == scene.likeliest["class_scores"]
    same &= of_attributes[rows, attributes] == scene.likeliest["attribute_scores"]
    return {
        "box_pixels": np.abs(scene.boxes - boxes).max(),
        "scores": np.abs(scene.scores - scores).max(),
        "features": np.abs(scene.features - features).max() / features.max(),
        "other_labels": (~same).sum(),
    }


if __name__ == "__main__":
    typer.run(main)
