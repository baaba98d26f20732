"""Box selection: NMS within each class, for all classes and images at once.

Whether a region survives in a class depends only on the regions that score higher in it. So all
scores under a floor can be left out, with the classes that have no others, and the scores above
it come out exactly as they would have. The floor is lowered until every image has enough boxes.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from scenemill.featurize.detector.ops.boxes import take
from scenemill.featurize.detector.ops.nms import batched_nms
from scenemill.featurize.detector.settings import BoxSelection

_LOWER_FLOORS = (0.05, 0.01, 1e-3, 1e-4, 1e-6, 0.0)

BoxesOfClasses = Callable[[Tensor], Tensor]
"""M classes of each image (N, M) -> every region's box as each of them (N, M, R, 4)."""


class Selected(NamedTuple):
    """K regions of each image, best first, of which the first `counts` are kept."""

    regions: Tensor  # (N, K) positions among the image's regions
    classes: Tensor  # (N, K) the best class in which each survived
    scores: Tensor  # (N, K) its probability; 0 if the region survived in none
    counts: Tensor  # (N,)


def select_boxes(
    scores: Tensor, valid: Tensor, boxes_of: BoxesOfClasses, selection: BoxSelection
) -> Selected:
    """From class probabilities (N, R, C), with 0 for the background, and a mask (N, R)."""
    scores = scores * valid[..., None]
    threshold = selection.score_threshold
    least = valid.sum(1).clamp(max=selection.min_boxes)
    for floor in (threshold, *(lower for lower in _LOWER_FLOORS if lower < threshold)):
        best, classes = _best_surviving(scores, floor, boxes_of, selection)
        if ((best > 0).sum(1) >= least).all():
            break
    classes = classes.where(best > 0, scores.argmax(2))
    ranked = best.masked_fill(~valid, -1).sort(dim=1, descending=True, stable=True)
    regions = ranked.indices[:, : selection.max_boxes]
    counts = (best > threshold).sum(1).clamp(max=selection.max_boxes).maximum(least)
    return Selected(regions, classes.gather(1, regions), best.gather(1, regions), counts)


def _best_surviving(
    scores: Tensor, floor: float, boxes_of: BoxesOfClasses, selection: BoxSelection
) -> tuple[Tensor, Tensor]:
    """Each region's best score above `floor` that survives NMS, or 0, and its class; (N, R)."""
    peaks = scores.amax(1)
    classes = peaks.topk(max(1, int((peaks > floor).sum(1).max()))).indices
    candidates = scores.transpose(1, 2).take_along_dim(classes[..., None], 1)
    candidates = candidates.where(candidates > floor, 0)
    survived = _suppress(boxes_of(classes).flatten(0, 1), candidates.flatten(0, 1), selection)
    best, place = survived.view_as(candidates).max(1)
    return best, classes.gather(1, place)


def _suppress(boxes: Tensor, scores: Tensor, selection: BoxSelection) -> Tensor:
    """The scores (G, R) of the boxes (G, R, 4) that survive NMS in their row; 0 for the rest."""
    longest = max(1, int(scores.count_nonzero(1).max()))
    ranked, order = (each[:, :longest] for each in scores.sort(dim=1, descending=True, stable=True))
    # A survivor past the first `max_boxes` of its class has that many better boxes before it.
    kept = batched_nms(take(boxes, order), ranked > 0, selection.nms_threshold, selection.max_boxes)
    return torch.zeros_like(scores).scatter_(1, order, ranked * kept)
