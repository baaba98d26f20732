"""Image files in, scenes out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.inference.batching import Batch, Original, same_shape_batches
from scenemill.featurize.detector.inference.given_boxes import GivenBoxes
from scenemill.featurize.detector.inference.interface import (
    Detections,
    DetectorSpec,
    keeps_features,
    vector_size,
)
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.device import default_device, fast_precision, require_finite, trim_heap
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import ImageFile
from scenemill.schema.scene import Scene
from scenemill.sources.images import reject_image
from scenemill.store.scenes.symbols import label_names, likeliest

# The scenes that a caller keeps pin the gaps that activations leave, which would add gigabytes.
_BATCHES_BETWEEN_TRIMS = 16


class Detected(NamedTuple):
    """A scene, and the class (n,) that each of its boxes and scores is for."""

    scene: Scene
    classes: np.ndarray


class Extractor:
    """Runs any detector over image files; by default on CUDA when present."""

    def __init__(
        self, detector: DetectorSpec, settings: SceneSettings, device: torch.device | None = None
    ) -> None:
        self.detector, self.settings = detector, settings
        self.device = device or default_device()
        self.vocabulary, self.vector_size = detector.vocabulary, vector_size(detector, settings)
        self._load(fast_precision(self.device) if settings.precision == "half" else torch.float32)
        self.batch_size = settings.batch_size  # halved whenever memory runs out
        self.device_decodes = self.device.type == "cuda"

    def scenes(
        self, files: Iterable[ImageFile], boxes: GivenBoxes | None = None
    ) -> Iterator[Scene | Reject]:
        """A scene or a reject for each file, not in the files' order.

        With `boxes`, a scene has those of its image, in their order, and no others.
        """
        for found in self.detections(files, boxes):
            yield found if isinstance(found, Reject) else found.scene

    def detections(
        self, files: Iterable[ImageFile], boxes: GivenBoxes | None = None
    ) -> Iterator[Detected | Reject]:
        """As `scenes`, with each box's class."""
        if boxes is not None:
            files = list(files)
            yield from (reject_image(f, "no boxes given") for f in files if f.image_id not in boxes)
            files = (file for file in files if file.image_id in boxes)
        batches = same_shape_batches(
            files, self.predictor.scaling, self.batch_size, self.device, self.device_decodes
        )
        for number, batch in enumerate(batches, 1):
            yield from [batch] if isinstance(batch, Reject) else self._adapting(batch, boxes)
            if self.device.type == "cpu" and number % _BATCHES_BETWEEN_TRIMS == 0:
                trim_heap()

    def _load(self, dtype: torch.dtype) -> None:
        self.predictor, self.dtype = self.detector.load(self.device, dtype), dtype

    def _adapting(self, batch: Batch, boxes: GivenBoxes | None) -> Iterator[Detected | Reject]:
        """Goes on with smaller batches if memory runs out, and in float32 if 16 bits overflow."""
        done = 0
        while done < len(batch.originals):
            rows = slice(done, done + self.batch_size)
            originals, exact = batch.originals[rows], self.dtype == torch.float32
            images = Images(batch.images.pixels[rows], batch.images.sizes[rows])
            try:
                # Left alone, a GPU would round float32 to the 10 bits of TF32.
                with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                    found = self._run(originals, images.to(self.device), boxes)
            except torch.OutOfMemoryError as error:
                if len(originals) == 1:
                    cause = f"{self.device} has too little free memory for even this one image"
                    raise InputError(f"{originals[0].file}: {cause}") from error
                self.batch_size = len(originals) // 2
            except FloatingPointError as error:
                if exact:
                    cause = "gives numbers that are not finite; it is damaged, or training diverged"
                    raise InputError(f"{self.detector}: {cause}") from error
                self._load(torch.float32)
            else:
                done += len(originals)
                yield from found

    def _run(
        self, originals: list[Original], images: Images, given: GivenBoxes | None
    ) -> list[Detected | Reject]:
        extents = torch.tensor([(each.width, each.height) * 2 for each in originals])[:, None]
        extents, sizes = extents.to(self.device), images.sizes.repeat(1, 2)[:, None]
        if given is None:
            found = self.predictor.detect(images, self.settings)
            return list(self._split(found._replace(boxes=found.boxes / sizes * extents), originals))
        boxes, counts = _padded(given, originals)
        regions = (boxes.to(self.device) / extents).clamp(0, 1) * sizes
        found = self.predictor.describe(images, regions, counts)._replace(boxes=boxes)
        return list(map(_unless_outside, self._split(found, originals), originals))

    def _split(self, found: Detections, originals: list[Original]) -> Iterator[Detected]:
        """A scene for each image. Its vectors are rounded as a store rounds them."""
        visual, counts = self.settings.kind == "visual", found.counts.tolist()
        with_features = visual or keeps_features(self.detector, self.settings)
        tensors = [found.boxes, found.scores, found.classes, found.distributions.half()]
        tensors += [found.features.half()] if with_features else []
        require_finite(*tensors)
        arrays = [tensor[:, : max(counts)].cpu().numpy() for tensor in tensors]
        for row, ((file, width, height), count) in enumerate(zip(originals, counts, strict=True)):
            # Copies, or each scene would keep its whole batch in memory.
            boxes, scores, classes, distributions, *features = (
                array[row, :count].copy() for array in arrays
            )
            labels = likeliest(distributions, self.vocabulary)
            scene = Scene(
                file.image_id,
                width,
                height,
                boxes,
                scores,
                vectors=features[0] if visual else distributions,
                features=features[0] if features else None,
                likeliest=labels,
                **label_names(labels, self.vocabulary),
            )
            yield Detected(scene, classes)


def _padded(given: GivenBoxes, originals: list[Original]) -> tuple[torch.Tensor, torch.Tensor]:
    own = [torch.tensor(given[each.file.image_id], dtype=torch.float32) for each in originals]
    # An empty box in front leaves something to pool, even if no image has any.
    boxes = pad_sequence([torch.zeros(1, 4), *own], batch_first=True)[1:]
    return boxes, torch.tensor([len(each) for each in own])


def _unless_outside(found: Detected, original: Original) -> Detected | Reject:
    """A given box may reach past the edge, but one wholly outside is of another image or scale."""
    boxes, (file, width, height) = found.scene.boxes, original
    for box in boxes[((boxes[:, :2] >= (width, height)) | (boxes[:, 2:] <= 0)).any(1)]:
        return reject_image(file, "a box outside the image", f"{box.tolist()} in {width}x{height}")
    return found
