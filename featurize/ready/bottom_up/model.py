"""How the bottom-up detector chooses and labels its boxes."""

import torch
from torch import Tensor

from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.inference.rcnn import RcnnPredictor
from scenemill.featurize.detector.inference.selection import Selected
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.ops.boxes import take
from scenemill.featurize.detector.ops.nms import batched_nms, first_true
from scenemill.featurize.detector.settings import BoxSelection

NMS_THRESHOLDS = (0.5, 0.6, 0.7, 1.0)  # the reference gives up after 0.7


class BottomUpPredictor(RcnnPredictor):
    """Selects and labels boxes as the PyTorch port that LXMERT's demo uses."""

    def __init__(self, model: Detector) -> None:
        super().__init__(model)
        self.scaling = self.scaling._replace(multiple=1)  # padding would change the maps' edges

    def select(
        self,
        features: Tensor,
        regions: Tensor,
        valid: Tensor,
        scores: Tensor,
        images: Images,
        selection: BoxSelection,
    ) -> Selected:
        """Each region is its best class. NMS across classes loosens until `min_boxes` are left."""
        best, classes = scores.max(-1)
        boxes = self.model.regressor.refine(features, regions, classes, images.sizes)
        order = best.masked_fill(~valid, -1).argsort(dim=1, descending=True, stable=True)
        boxes, valid = take(boxes, order), take(valid, order)
        least, kept = valid.sum(1).clamp(max=selection.min_boxes), torch.zeros_like(valid)
        for threshold in NMS_THRESHOLDS:
            if not (short := kept.sum(1) < least).any():
                break
            looser = batched_nms(boxes, valid, threshold, selection.max_boxes)
            kept = torch.where(short[:, None], looser, kept)
        places, found = first_true(kept, selection.max_boxes)
        chosen = take(order, places)
        best = take(best, chosen)
        counts = (found & (best > selection.score_threshold)).sum(1).maximum(least)
        return Selected(chosen, take(classes, chosen), best, counts)

    def class_for_attributes(self, classes: Tensor) -> Tensor:
        """The likeliest class, even if that is the background."""
        return classes.argmax(-1)
