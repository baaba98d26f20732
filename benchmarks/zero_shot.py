"""Times `zero-shot` beside the plain way with the same two models, on the same device.

The plain way is `transformers` in float32: DETR at its default size, then for each image as many
boxes as ours has, each a 224-pixel crop, in one batch. Ours goes from files to a finished shard;
the plain way writes nothing. Neither counts loading the models or encoding the labels.
"""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import torch
import typer
from detector_inputs import device_name, image_files, seconds_of
from extract import HeavyLayers
from measuring import report, time_command
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForObjectDetection, SiglipVisionModel

from scenemill.cli.output import JsonFlag
from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.inference.writing import extract_shards
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.device import default_device
from scenemill.featurize.ready.folder import open_detector
from scenemill.featurize.ready.zero_shot.spec import ZeroShot
from scenemill.schema.image import ImageFile
from scenemill.sources.images import read_image
from scenemill.store.shards import shard_name

ON_GPU = torch.cuda.is_available()
_START = (
    "from scenemill.featurize.detector.inference.extractor import *;"
    "from scenemill.featurize.ready.folder import open_detector;"
    "Extractor(open_detector('zero-shot'), SceneSettings())"
)


def main(
    images: Annotated[Path | None, typer.Option(help="Else scikit-image's photographs.")] = None,
    count: Annotated[int, typer.Option(min=1)] = 512 if ON_GPU else 8,
    as_json: JsonFlag = False,
) -> None:
    """`ours` and `baseline` are images a second."""
    spec = open_detector("zero-shot")
    with tempfile.TemporaryDirectory() as name:
        files = image_files(images or shipped_photographs(Path(name)), count, Path(name))
        rates = {}
        for precision in ("float32", "half"):
            extractor = Extractor(spec, SceneSettings(precision=precision))
            list(extractor.scenes(files[: 32 if ON_GPU else 1]))
            rates[precision] = time_ours(extractor, files, Path(name, precision))
        with HeavyLayers() as layers:
            boxes = {scene.image_id: len(scene.boxes) for scene in extractor.scenes(files)}
        baseline = time_plain(spec, files, boxes)
    figures = {
        "ours": rates["half"],
        "baseline": baseline,
        "ratio": rates["half"] / baseline,
        "ratio_in_float32": rates["float32"] / baseline,
        "share_of_ceiling": rates["half"] * layers.seconds / count,
        "boxes_an_image": sum(boxes.values()) / count,
        "start_up_seconds": time_command([sys.executable, "-c", _START])[0]["seconds"],
    }
    about = {"images": count, "dtype": str(extractor.dtype), "device": device_name()}
    report({key: round(value, 3) for key, value in figures.items()} | about, as_json)


def shipped_photographs(scratch: Path) -> Path:
    """A folder of JPEGs."""
    from skimage import data

    (folder := scratch / "photographs").mkdir()
    for photograph in (data.astronaut, data.chelsea, data.coffee, data.rocket):
        Image.fromarray(photograph()).save(folder / f"{photograph.__name__}.jpg", quality=90)
    return folder


def time_ours(extractor: Extractor, files: list[ImageFile], out: Path) -> float:
    """Images a second, from files to a shard."""
    return len(files) / seconds_of(lambda: extract_shards(extractor, {shard_name(0): files}, out))


@torch.inference_mode()
def time_plain(spec: ZeroShot, files: list[ImageFile], boxes: Mapping[str, int]) -> float:
    """Images a second, from files to the crops' embeddings."""
    device, folders = default_device(), (spec.box_model.folder, spec.label_model.folder)
    detector = AutoModelForObjectDetection.from_pretrained(folders[0]).to(device)
    tower = SiglipVisionModel.from_pretrained(folders[1], dtype=torch.float32).to(device)
    for_detector, for_tower = map(AutoImageProcessor.from_pretrained, folders)

    def embed(file: ImageFile) -> torch.Tensor:
        image = Image.fromarray(read_image(file))
        outputs = detector(**for_detector(images=image, return_tensors="pt").to(device))
        (found,) = for_detector.post_process_object_detection(outputs, 0, [image.size[::-1]])
        best = found["boxes"][found["scores"].argsort(descending=True)[: boxes[file.image_id]]]
        crops = [image.crop((x0, y0, x1 + 1, y1 + 1)) for x0, y0, x1, y1 in best.tolist()]
        inputs = for_tower(images=crops, return_tensors="pt").to(device)
        return tower(**inputs).pooler_output.cpu()

    embed(files[0])
    return len(files) / seconds_of(lambda: list(map(embed, files)))


if __name__ == "__main__":
    typer.run(main)
