"""Zero-shot detection: proposals from two sources, each compared with the labels' texts."""

import torch
from torch import Tensor
from torch.nn import functional

from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.inference.interface import Detections
from scenemill.featurize.detector.ops.boxes import area, take
from scenemill.featurize.detector.ops.nms import batched_nms
from scenemill.featurize.detector.settings import BoxSelection
from scenemill.featurize.device import require_finite
from scenemill.featurize.ready.zero_shot.box_model import BoxModel, Objects
from scenemill.featurize.ready.zero_shot.classifier import Classifier, name_prompt
from scenemill.featurize.ready.zero_shot.image_encoder import ImageEncoder, pool_boxes
from scenemill.featurize.ready.zero_shot.segments import Segments, find_segments
from scenemill.featurize.ready.zero_shot.spec import ZeroShot
from scenemill.featurize.ready.zero_shot.text_encoder import TextEncoder
from scenemill.schema.image import Scaling

CONTRAST = 0.5
"""This much of the whole image's embedding is taken from a region's, or all would be `kitchen`."""
DETECTOR_VOTE = 0.3  # how much the box model's own class counts for the names like it
DUPLICATE_IOU = 0.7  # boxes that overlap more are one object, whatever their labels
_NAME_POWER = 0.25  # of its name's probability, in a box's score


class ZeroShotPredictor:
    """The `Predictor` of zero-shot. A region's feature is its unit embedding."""

    def __init__(self, spec: ZeroShot, device: torch.device, dtype: torch.dtype) -> None:
        self.encoder = ImageEncoder(spec.label_model, device, dtype)
        self.box_model = BoxModel(spec.box_model, device, dtype)
        texts = TextEncoder(spec.label_model, device, dtype)
        self.classifier = Classifier(spec.vocabulary, texts)
        own = texts([name_prompt(name) for name in self.box_model.names])
        self.votes = DETECTOR_VOTE * self.classifier.likeness(own)
        self.scaling = Scaling(self.encoder.side, self.encoder.side, multiple=1, square=True)

    @torch.inference_mode()
    def detect(self, images: Images, selection: BoxSelection) -> Detections:
        maps = self.encoder.feature_map(images.pixels)
        context, objects = self._context(maps), self.box_model(images.pixels)
        require_finite(maps, *objects)
        segments = find_segments(self.encoder.embed(maps) - context[:, None])
        boxes = torch.cat([objects.boxes, segments.boxes], 1)
        features = self.encoder.embed(pool_boxes(maps, boxes))
        votes = functional.pad(objects.probabilities @ self.votes, (0, 0, 0, len(segments.areas.T)))
        names = self.classifier.names(features - context, votes)
        likeliest, classes = self.classifier.best(names)
        listed = 1 - names[..., self.classifier.background]
        scores = _objectness(objects, segments) * listed * likeliest**_NAME_POWER
        kept, scores = suppress(boxes, scores, classes, selection)
        boxes, classes, names, features = (
            take(rows, kept) for rows in (boxes, classes, names, features)
        )
        attributes = self.classifier.attributes(features - context, classes)
        distributions = torch.cat([names, attributes], -1)
        counts = (scores > selection.score_threshold).sum(1).clamp(min=selection.min_boxes)
        pixels = boxes * self.encoder.side
        return Detections(pixels, scores, classes, distributions, features, counts)

    @torch.inference_mode()
    def describe(self, images: Images, boxes: Tensor, counts: Tensor) -> Detections:
        maps = self.encoder.feature_map(images.pixels)
        features = self.encoder.embed(pool_boxes(maps, boxes / self.encoder.side))
        regions = features - self._context(maps)
        names = self.classifier.names(regions)
        scores, classes = self.classifier.best(names)
        distributions = torch.cat([names, self.classifier.attributes(regions, classes)], -1)
        return Detections(boxes, scores, classes, distributions, features, counts)

    def _context(self, maps: Tensor) -> Tensor:
        return CONTRAST * self.encoder.embed(maps.mean((1, 2)))[:, None]


def _objectness(objects: Objects, segments: Segments) -> Tensor:
    """(N, R) from 0 to 1. Large things come first, and segments that fill their boxes."""
    detected = objects.probabilities.sum(-1) * area(objects.boxes) ** 0.1
    filled = segments.areas / area(segments.boxes).clamp(min=1e-6)
    return torch.cat([detected, segments.areas**0.25 * filled.sqrt()], 1)


def suppress(
    boxes: Tensor, scores: Tensor, classes: Tensor, selection: BoxSelection
) -> tuple[Tensor, Tensor]:
    """Drops duplicates, then runs NMS within each class, on boxes (N, R, 4) from 0 to 1.

    Returns the places of the best `max_boxes` (N, K), and their scores, which are 0 if suppressed.
    """
    scores, order = scores.sort(dim=1, descending=True, stable=True)
    boxes, count = take(boxes, order), boxes.shape[1]
    alive = batched_nms(boxes, (scores > 0) & (area(boxes) > 0), DUPLICATE_IOU, count)
    # Each class's boxes are moved to a place of their own, which is that of its best box.
    classes = take(classes, order)
    places = (classes[:, :, None] == classes[:, None]).byte().argmax(-1)
    alive = batched_nms(boxes + places[..., None], alive, selection.nms_threshold, count)
    scores, best = (scores * alive).sort(dim=1, descending=True, stable=True)
    return take(order, best)[:, : selection.max_boxes], scores[:, : selection.max_boxes]
