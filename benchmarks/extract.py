"""Times extraction beside stock detectron2 at its best, with the same weights and images.

Ours goes from JPEG files to finished shards. Stock gets images already decoded, scaled and sorted
by shape, has no attribute head, and writes nothing. Start-up is given apart for ours.
"""

import logging
import sys
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from itertools import batched, groupby
from pathlib import Path
from typing import Annotated, Any

import torch
import typer
from detector_inputs import MODELS, clock, device_name, image_files, seconds_of, write_detector
from measuring import report, time_command
from stock_detectron2 import Options, best_options, lay_out, stock_model
from torch.overrides import TorchFunctionMode

from scenemill.cli.output import JsonFlag
from scenemill.featurize.detector.inference.batching import read_for
from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.inference.writing import extract_shards
from scenemill.featurize.detector.modeling.weights import load_detector
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.device import default_device
from scenemill.featurize.ready.folder import open_detector
from scenemill.schema.image import ImageFile
from scenemill.store.dataset import read_receipts, totals
from scenemill.store.shards import shard_name

SETTINGS = SceneSettings()
ON_GPU = torch.cuda.is_available()
_STOCK_IMAGES = 1024  # at most, as they are all held decoded
_START = (
    "import sys; from scenemill.featurize.detector.inference.extractor import *;"
    "from scenemill.featurize.ready.folder import open_detector;"
    "Extractor(open_detector(sys.argv[1]), SceneSettings())"
)


def main(
    images: Annotated[Path | None, typer.Option(help="Photographs; else generated JPEGs.")] = None,
    count: Annotated[int, typer.Option(min=2)] = 8192 if ON_GPU else 20,
    model: Annotated[list[str], typer.Option(help=" or ".join(MODELS))] = list(MODELS),  # noqa: B006
    beam: Annotated[bool, typer.Option(help="Also time the Beam stage.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """`ours` and `baseline` are images a second, on the model with the lower ratio."""
    with tempfile.TemporaryDirectory() as name:
        files = image_files(images, count, Path(name))
        models = {each: measure(each, files, Path(name, each), beam) for each in model}
    worst = min(models.values(), key=lambda figures: figures["ratio"])
    headline = {key: worst[key] for key in ("ours", "baseline", "ratio")}
    report(headline | {"models": models, "images": count, "device": device_name()}, as_json)


def measure(model: str, files: list[ImageFile], scratch: Path, beam: bool) -> dict[str, Any]:
    write_detector(MODELS[model], files[0], folder := scratch / "detector")
    baseline, options, usual = time_stock(folder, files[:_STOCK_IMAGES])
    extractor, sample = (
        Extractor(open_detector(folder), SETTINGS),
        files[: SETTINGS.images_per_shard],
    )
    warm_up = sample if ON_GPU else sample[:1]
    list(extractor.scenes(warm_up))
    parts = enumerate(batched(files, SETTINGS.images_per_shard))
    shards = {shard_name(index): part for index, part in parts}
    layers = HeavyLayers()
    # Timing each layer would slow a GPU, so there the ceiling has a pass of its own.
    with nullcontext() if ON_GPU else layers:
        ours = len(files) / seconds_of(lambda: extract_shards(extractor, shards, scratch / "bare"))
    if ON_GPU:
        with layers:
            list(extractor.scenes(sample))
    ceiling = len(sample if ON_GPU else files) / layers.seconds
    figures = {
        "ours": ours,
        "baseline": baseline,
        "ratio": ours / baseline,
        "stock_batched_with_autocast": usual,
        "ceiling": ceiling,
        "share_of_ceiling": ours / ceiling,
        "boxes_an_image": totals(read_receipts(scratch / "bare"))[1]["boxes"] / len(files),
        "start_up_seconds": time_command([sys.executable, "-c", _START, folder])[0]["seconds"],
    }
    if beam:
        staged = time_stage(folder, files, warm_up, scratch / "beam")
        figures |= {"beam": staged, "beam_ratio": staged / baseline, "beam_cost": ours / staged - 1}
    return {key: round(value, 3) for key, value in figures.items()} | {"stock": options._asdict()}


def time_stage(folder: Path, files: list[ImageFile], warm_up: list[ImageFile], out: Path) -> float:
    """Images a second through the stage's pipeline on one worker, with the detector loaded."""
    logging.getLogger().addHandler(logging.NullHandler())  # Beam warns of its optional parts
    from scenemill.pipelines.engine import beam  # noqa: F401 (its import is start-up)
    from scenemill.pipelines.engine.execution import Execution
    from scenemill.pipelines.engine.jobs import write_shards
    from scenemill.pipelines.extraction.shards import ExtractorKey, split_images

    key = ExtractorKey.of(open_detector(folder), SETTINGS)
    execution = Execution(1, ("--direct_num_workers=1",), always_beam=True)
    list(key.load().scenes(warm_up))
    return len(files) / seconds_of(
        lambda: write_shards(split_images(key, files, out, execution), execution)
    )


@torch.inference_mode()
def time_stock(folder: Path, files: list[ImageFile]) -> tuple[float, Options, float]:
    """Images a second with the fastest options; those; and the same with the usual ones."""
    ours, device = load_detector(folder), default_device()
    model = stock_model(ours).eval()
    pixels = [torch.from_numpy(read_for(ours.architecture.scaling, file).pixels) for file in files]
    pixels.sort(key=lambda image: image.shape[1] / image.shape[0])
    inputs = [{"image": image.permute(2, 0, 1).contiguous().to(device)} for image in pixels]

    def seconds(options: Options, inputs: list[dict[str, Any]]) -> float:
        lay_out(model, options)
        size = SETTINGS.batch_size if options.batched else 1
        groups = groupby(inputs, lambda each: each["image"].shape[1] < each["image"].shape[2])
        batches = (batch for _, group in groups for batch in batched(group, size))
        with torch.autocast(device.type, enabled=options.autocast):
            return seconds_of(lambda: [model(batch) for batch in batches])

    def warm_seconds(options: Options, inputs: list[dict[str, Any]]) -> float:
        # cuDNN's first pass over a shape is slow; oneDNN's is not.
        return min(seconds(options, inputs) for _ in range(2 if ON_GPU else 1))

    trial = inputs[len(inputs) // 2 :][: 64 if ON_GPU else 3]
    seconds(Options(), trial[:1])
    options = best_options(lambda options: warm_seconds(options, trial), Options._fields[::-1])
    rates = {each: len(inputs) / warm_seconds(each, inputs) for each in {options, Options()}}
    best = max(rates, key=rates.__getitem__)
    return rates[best], best, rates[Options()]


class HeavyLayers(TorchFunctionMode):
    """Adds up the time in convolutions and linear layers, which sets the ceiling."""

    seconds = 0.0

    def __torch_function__(
        self, function: Callable[..., Any], _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if not function.__name__.startswith(("conv2d", "_convolution_pointwise", "linear")):
            return function(*arguments, **options or {})
        started = clock()
        result = function(*arguments, **options or {})
        self.seconds += clock() - started
        return result


if __name__ == "__main__":
    typer.run(main)
