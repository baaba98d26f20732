"""Image files in, scenes out."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenemill.featurize.detector.batching import same_shape_batches
from scenemill.featurize.detector.boxes import take
from scenemill.featurize.detector.model import Detector, Images
from scenemill.featurize.detector.selection import select_boxes
from scenemill.featurize.detector.settings import BoxSelection, SceneSettings
from scenemill.featurize.detector.weights import fold_norms, load_detector
from scenemill.featurize.device import default_device
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import ImageFile
from scenemill.schema.scene import Scene


class Detections(NamedTuple):
    """K boxes for each image, best first, of which the first `counts` are kept."""

    boxes: Tensor  # (N, K, 4), in the pixels of the batch
    scores: Tensor  # (N, K)
    classes: Tensor  # (N, K), the class that each box and score are for
    vectors: Tensor  # (N, K, size)
    counts: Tensor  # (N,)


class Detected(NamedTuple):
    """A scene, and the class (n,) that each of its boxes and scores is for."""

    scene: Scene
    classes: np.ndarray


@torch.inference_mode()
def detect(detector: Detector, images: Images, selection: BoxSelection, visual: bool) -> Detections:
    """Runs one batch. The vectors are region features if `visual`, else symbolic."""
    with torch.autocast("cuda", torch.float16, enabled=images.pixels.is_cuda):
        maps = detector.feature_maps(images)
        count = detector.architecture.proposals
        regions, valid = detector.rpn.propose(detector.rpn(maps), images.sizes, count)
        features = detector.region_features(maps, regions)
    distributions = detector.classifier(features).softmax(-1)
    foreground = distributions.clone()
    foreground[..., detector.background] = 0
    kept = select_boxes(
        foreground,
        valid,
        lambda classes: detector.regressor.refine_all(features, regions, classes, images.sizes),
        selection,
    )
    vectors = take(features, kept.regions)
    boxes = detector.regressor.refine(
        vectors, take(regions, kept.regions), kept.classes, images.sizes
    )
    if not visual:
        likeliest = take(foreground, kept.regions).argmax(-1)
        attributes = detector.attribute_head(vectors, likeliest).softmax(-1)
        vectors = torch.cat([take(distributions, kept.regions), attributes], -1)
    return Detections(boxes, kept.scores, kept.classes, vectors, kept.counts)


class Extractor:
    """A trained detector, made fast, on CUDA when present."""

    def __init__(self, folder: Path, settings: SceneSettings) -> None:
        self.settings = settings
        self.device = default_device()
        self.detector = fold_norms(load_detector(folder)).place(self.device)
        self.vocabulary = self.detector.vocabulary
        if settings.min_boxes > (proposals := self.detector.architecture.proposals):
            raise InputError(
                f"{folder}: min_boxes is {settings.min_boxes}, "
                f"but this detector makes only {proposals} proposals"
            )

    @property
    def vector_size(self) -> int:
        """How many numbers a box's vector has."""
        if self.settings.kind == "visual":
            return self.detector.feature_size
        return len(self.vocabulary.classes) + len(self.vocabulary.attributes)

    def scenes(self, files: Iterable[ImageFile]) -> Iterator[Scene | Reject]:
        """A scene or a reject for each file, not in the files' order."""
        for found in self.detections(files):
            yield found if isinstance(found, Reject) else found.scene

    def detections(self, files: Iterable[ImageFile]) -> Iterator[Detected | Reject]:
        """As `scenes`, with each box's class."""
        architecture, settings = self.detector.architecture, self.settings
        for batch in same_shape_batches(files, architecture, settings.batch_size):
            if isinstance(batch, Reject):
                yield batch
                continue
            images = Images.stack([image.pixels for _, image in batch])
            found = detect(
                self.detector, images.to(self.device), settings, settings.kind == "visual"
            )
            found = found._replace(vectors=found.vectors.half())
            arrays = (images.sizes.numpy(), *(tensor.cpu().numpy() for tensor in found))
            for (image_id, image), size, boxes, scores, classes, vectors, count in zip(
                batch, *arrays, strict=True
            ):
                original = np.array([image.width, image.height] * 2, np.float32)
                boxes = boxes[:count] / np.tile(size, 2) * original
                # A copy, or each scene would keep its whole batch in memory.
                vectors = vectors[:count].copy()
                scene = Scene(image_id, image.width, image.height, boxes, scores[:count], vectors)
                yield Detected(scene, classes[:count])
