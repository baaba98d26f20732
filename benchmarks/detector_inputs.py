"""What the detector's benchmarks share: full-size models with random weights, and images."""

import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from measuring import processor
from PIL import Image

from scenemill.featurize.detector.folder import SETTINGS, TRAINED_IMAGES
from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.inference.batching import read_for
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.modeling.resnet import build_resnet
from scenemill.featurize.detector.modeling.weights import save_detector
from scenemill.featurize.detector.settings import Architecture
from scenemill.io.files import write_json
from scenemill.schema.image import ImageFile
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary
from scenemill.sources.image_files import find_images

MODELS = {"R50-FPN": Architecture(layout="fpn", depth=50), "R101-C4": Architecture()}
_SIZES = ((500, 375), (500, 333), (375, 500), (640, 480), (1024, 768), (640, 427), (333, 500))


def image_files(source: Path | None, count: int, scratch: Path) -> list[ImageFile]:
    """`count` images from all over `source`, repeated if it has fewer; else generated ones."""
    if source is None:
        (source := scratch / "images").mkdir()
        random = np.random.default_rng(0)
        for index, size in enumerate(islice(cycle(_SIZES), min(count, 256))):
            coarse = random.integers(0, 256, (48, 48, 3), np.uint8)
            Image.fromarray(coarse).resize(size).save(source / f"{index}.jpg", quality=90)
    listed = list(find_images([source.absolute()]).values())
    found = islice(cycle(listed[:: max(1, len(listed) // count)]), count)
    return [ImageFile(f"{index:06d}", file.path, file.member) for index, file in enumerate(found)]


@torch.no_grad()
def write_detector(architecture: Architecture, file: ImageFile, folder: Path) -> None:
    """1313 classes and 622 attributes, with random weights scaled to act like trained ones.

    Flat scores would leave box selection with nothing to do, on our side and on stock's.
    """
    torch.manual_seed(0)
    vocabulary = Vocabulary(_labels(1313), _labels(622), _labels(2))
    detector = Detector(architecture, vocabulary, build_resnet(architecture))
    for name, norm in detector.named_modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = 1  # one image sets the statistics
            norm.weight.fill_(0.1 if name.endswith("conv3.norm") else 1)
    small = architecture.model_copy(update={"shorter_side": 256})
    images = Images.stack([read_for(small.scaling, file).pixels])
    maps = detector.feature_maps(images)
    regions, _ = detector.rpn.propose(detector.rpn(maps), images.sizes, 64)
    features = detector.region_features(maps, regions)[0]
    detector.classifier.weight *= 2 / detector.classifier(features).std(0).mean()
    detector.classifier.bias -= detector.classifier(features).mean(0)
    detector.classifier.bias[detector.background] += 6
    save_detector(detector, folder)
    write_json(folder / SETTINGS, {"architecture": architecture.model_dump()})
    write_json(folder / TRAINED_IMAGES, [])


def clock() -> float:
    """Seconds, once the GPU has caught up."""
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_of(work: Callable[[], object]) -> float:
    """How long a call takes."""
    started = clock()
    work()
    return clock() - started


def device_name() -> str:
    """The GPU, or else the CPU."""
    return torch.cuda.get_device_name() if torch.cuda.is_available() else processor()


def _labels(count: int) -> Labels:
    names = (NULL, UNKNOWN, *map(str, range(2, count)))
    return Labels(names, {name: column for column, name in enumerate(names)}, (1,) * count, {})
