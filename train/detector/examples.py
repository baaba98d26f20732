"""The detector's training images, and the batches made of them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from scenemill.featurize.annotations import PADDING, Annotation
from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.inference.batching import read_for
from scenemill.featurize.device import default_device
from scenemill.io.prefetch import run_ahead
from scenemill.schema.errors import Reject
from scenemill.schema.image import ImageFile
from scenemill.schema.vocabulary import UNKNOWN, Labels, Vocabulary
from scenemill.train import distributed
from scenemill.train.detector.sampling import repeat_rare
from scenemill.train.detector.settings import DetectorTraining
from scenemill.train.loop import shuffled_batches

MOST_ATTRIBUTES = 16
_BATCHES_SORTED_TOGETHER = 8
_OPPOSITE = {"left": "right", "right": "left"}

Draw = list[tuple[int, bool]]
"""The images of one step, and whether each is flipped."""


class Targets(NamedTuple):
    """Each image's objects, padded to G with empty boxes."""

    boxes: Tensor  # (N, G, 4), in the pixels of the batch
    classes: Tensor  # (N, G)
    attributes: Tensor  # (N, G, MOST_ATTRIBUTES), filled up with PADDING

    def to(self, device: torch.device) -> Self:
        """The same targets on a device."""
        return type(self)(*(tensor.to(device, non_blocking=True) for tensor in self))


class Batch(NamedTuple):
    """An image that could not be read is among `rejects`; a blank without objects stands in."""

    images: Images
    targets: Targets
    rejects: list[Reject]


class Examples:
    """All objects lie in a few flat arrays, which keeps millions of them small."""

    def __init__(
        self,
        annotations: Iterable[Annotation],
        files: Mapping[str, ImageFile],
        vocabulary: Vocabulary,
        settings: DetectorTraining,
    ) -> None:
        found = list(annotations)
        self.settings = settings
        self.files = [files[each.image.image_id] for each in found]
        self._aspects = np.array([each.image.width / each.image.height for each in found])
        self._offsets = np.cumsum([0, *(len(each.boxes) for each in found)])
        count, narrowest = self._offsets[-1], np.min_scalar_type(-len(vocabulary.attributes))
        self._boxes = np.empty((count, 4), np.float32)  # as shares of the image's sides
        self._classes = np.empty(count, np.int32)
        self._attributes = np.full((count, MOST_ATTRIBUTES), PADDING, narrowest)
        for index, each in enumerate(found):
            rows, attributes = self._rows(index), each.attributes[:, :MOST_ATTRIBUTES]
            self._boxes[rows] = each.boxes / np.tile([each.image.width, each.image.height], 2)
            self._classes[rows] = each.classes
            self._attributes[rows, : attributes.shape[1]] = attributes
        unknown = vocabulary.classes.columns[UNKNOWN]
        present = [set(each.classes.tolist()) - {unknown} for each in found]
        self._epoch = repeat_rare(present, settings.rare_class_share, settings.seed)
        self._mirrored_classes = mirrored_columns(vocabulary.classes)
        self._mirrored_attributes = np.append(mirrored_columns(vocabulary.attributes), PADDING)

    def batches(self, start: int) -> Iterator[Batch]:
        """The batches of every step from `start` on, whatever the number of workers."""
        draws = islice(self.draws(start), self.settings.steps - start)
        if workers := self.settings.loader_workers:
            return run_ahead(self._own_part, draws, workers, ahead=2 * workers)
        return map(self._own_part, draws)

    def draws(self, start: int) -> Iterator[Draw]:
        """Shuffled, but with images of like shape together, which saves padding."""
        count, size, seed = len(self._epoch), self.settings.batch_size, self.settings.seed
        together = max(1, min(_BATCHES_SORTED_TOGETHER, count // size)) if size > 1 else 1
        first, skipped = divmod(start, together)
        for number, drawn in enumerate(
            shuffled_batches(count, size * together, seed, first), first
        ):
            rows, random = self._epoch[drawn], np.random.default_rng([seed, number, 1])
            parts = np.array_split(rows[np.argsort(self._aspects[rows], stable=True)], together)
            for place, part in enumerate(random.permutation(together)):
                images = parts[part]
                flips = self.settings.flip & (random.random(len(images)) < 0.5)
                if place >= skipped:
                    yield list(zip(images.tolist(), flips.tolist(), strict=True))
            skipped = 0

    def __getitem__(self, draw: Draw) -> Batch:
        images, objects, rejects, scaling = [], [], [], self.settings.architecture.scaling
        for index, flip in draw:
            image, rows = read_for(scaling, self.files[index]), self._rows(index)
            if isinstance(image, Reject):
                rejects.append(image)
                pixels, rows = np.zeros((64, 64, 3), np.uint8), slice(0)
            else:
                pixels = image.pixels
            images.append(pixels[:, ::-1] if flip else pixels)
            objects.append(self._objects(rows, flip, pixels))
        # An empty box in front keeps G above zero, even in a batch of nothing but rejects.
        blank = (torch.zeros(1, 4), torch.zeros(1).long(), torch.zeros(1, MOST_ATTRIBUTES).long())
        columns = zip(blank, *objects, strict=True)
        targets = Targets(*(pad_sequence(list(column), batch_first=True)[1:] for column in columns))
        return Batch(Images.stack(images), targets, rejects)

    def _own_part(self, draw: Draw) -> Batch:
        images, targets, rejects = self[
            [draw[row] for row in distributed.own_rows(np.arange(len(draw)))]
        ]
        if default_device().type == "cuda":  # only pinned memory is copied without a wait
            images = Images(*(tensor.pin_memory() for tensor in images))
            targets = Targets(*(tensor.pin_memory() for tensor in targets))
        return Batch(images, targets, rejects)

    def _rows(self, index: int) -> slice:
        return slice(*self._offsets[index : index + 2])

    def _objects(self, rows: slice, flip: bool, pixels: np.ndarray) -> tuple[Tensor, ...]:
        boxes, classes, attributes = self._boxes[rows], self._classes[rows], self._attributes[rows]
        if flip:
            boxes = boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
            classes = self._mirrored_classes[classes]
            attributes = self._mirrored_attributes[attributes]
        return (
            torch.from_numpy(boxes * np.tile(pixels.shape[1::-1], 2)).float(),
            torch.from_numpy(classes).long(),
            torch.from_numpy(attributes).long(),
        )


def mirrored_columns(labels: Labels) -> np.ndarray:
    """Each label's column in a mirror: left and right swap, or give UNKNOWN if they cannot."""
    mirrored = (
        re.sub(r"\b(left|right)\b", lambda side: _OPPOSITE[side[0]], name) for name in labels.names
    )
    return np.array(
        [
            column if name == labels.names[column] else labels.column(name)
            for column, name in enumerate(mirrored)
        ]
    )
