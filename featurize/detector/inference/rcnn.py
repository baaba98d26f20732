"""Runs a Faster R-CNN on a batch of images."""

import torch
from torch import Tensor

from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.inference.fusing import fuse_convolutions
from scenemill.featurize.detector.inference.interface import Detections
from scenemill.featurize.detector.inference.selection import Selected, select_boxes
from scenemill.featurize.detector.modeling.folding import fold_norms
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.ops.boxes import take
from scenemill.featurize.detector.settings import BoxSelection
from scenemill.featurize.device import require_finite


def optimize(model: Detector, device: torch.device, dtype: torch.dtype) -> Detector:
    """Prepares a model for inference, in place: norms folded, and on a CPU, ReLUs fused."""
    fold_norms(model).place(device, dtype)
    if device.type == "cpu":
        fuse_convolutions(model)
    return model


class RcnnPredictor:
    """The `Predictor` of a Faster R-CNN."""

    def __init__(self, model: Detector) -> None:
        self.model = model
        self.scaling = model.architecture.scaling

    @torch.inference_mode()
    def detect(self, images: Images, selection: BoxSelection) -> Detections:
        model = self.model
        maps = model.feature_maps(images)
        scored = model.rpn(maps)
        regions, valid = model.rpn.propose(scored, images.sizes, model.architecture.proposals)
        features = model.region_features(maps, regions)
        classes = model.classifier(features).softmax(-1)
        require_finite(scored.logits, scored.deltas, classes)
        kept = self.select(features, regions, valid, self._foreground(classes), images, selection)
        features, regions, classes = (
            take(rows, kept.regions) for rows in (features, regions, classes)
        )
        boxes = model.regressor.refine(features, regions, kept.classes, images.sizes)
        distributions = self._with_attributes(features, classes)
        return Detections(boxes, kept.scores, kept.classes, distributions, features, kept.counts)

    @torch.inference_mode()
    def describe(self, images: Images, boxes: Tensor, counts: Tensor) -> Detections:
        features = self.model.region_features(self.model.feature_maps(images), boxes)
        classes = self.model.classifier(features).softmax(-1)
        scores, best = self._foreground(classes).max(-1)
        distributions = self._with_attributes(features, classes)
        return Detections(boxes, scores, best, distributions, features, counts)

    def select(
        self,
        features: Tensor,
        regions: Tensor,
        valid: Tensor,
        scores: Tensor,
        images: Images,
        selection: BoxSelection,
    ) -> Selected:
        """Chooses among the regions (N, R, 4) by their class scores (N, R, C)."""

        def boxes_of(classes: Tensor) -> Tensor:
            return self.model.regressor.refine_all(features, regions, classes, images.sizes)

        return select_boxes(scores, valid, boxes_of, selection)

    def class_for_attributes(self, classes: Tensor) -> Tensor:
        """The class that the attribute head is told, from class distributions (..., C)."""
        return self._foreground(classes).argmax(-1)

    def _foreground(self, classes: Tensor) -> Tensor:
        foreground = classes.clone()
        foreground[..., self.model.background] = 0
        return foreground

    def _with_attributes(self, features: Tensor, classes: Tensor) -> Tensor:
        attributes = self.model.attribute_head(features, self.class_for_attributes(classes))
        return torch.cat([classes, attributes.softmax(-1)], -1)
