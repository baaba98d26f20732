"""Faster R-CNN's four losses, and the attribute head's."""

import torch
from detectron2.modeling.box_regression import Box2BoxTransform
from torch import Tensor
from torch.nn import functional

from scenemill.featurize.annotations import PADDING
from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.modeling.rpn import AnchorScores, Proposals
from scenemill.featurize.detector.ops.boxes import area, encode, take
from scenemill.featurize.device import has_bfloat16
from scenemill.train.detector.examples import Targets
from scenemill.train.detector.matching import match_anchors, match_regions, sample
from scenemill.train.detector.settings import DetectorTraining

ANCHORS_PER_IMAGE = 256
_PROPOSALS_PER_REGION = 4


def detector_losses(
    detector: Detector, images: Images, targets: Targets, settings: DetectorTraining
) -> dict[str, Tensor]:
    """The weighted losses of one batch, by name."""
    with _mixed_precision(images.pixels.device, settings):
        maps = detector.feature_maps(images)
        scored = detector.rpn(maps)
    count = _PROPOSALS_PER_REGION * settings.regions_per_image
    proposals = detector.rpn.propose(scored, images.sizes, count)
    losses = proposal_losses(scored, targets.boxes, detector.rpn.transform)
    return losses | _region_losses(detector, maps, proposals, targets, settings)


def proposal_losses(
    scored: AnchorScores, objects: Tensor, transform: Box2BoxTransform
) -> dict[str, Tensor]:
    """Objectness and box losses over a sample of each image's anchors."""
    matches = match_anchors(scored.anchors, objects)
    indexes, foreground, valid = sample(matches, ANCHORS_PER_IMAGE, ANCHORS_PER_IMAGE // 2)
    objectness = functional.binary_cross_entropy_with_logits(
        scored.logits.gather(1, indexes), foreground.float(), valid.float(), reduction="sum"
    )
    deltas = scored.deltas.take_along_dim(indexes[..., None], 1)
    wanted = take(objects, matches.objects.gather(1, indexes))
    box = _box_loss(transform, deltas, scored.anchors[indexes], wanted, foreground)
    total = ANCHORS_PER_IMAGE * len(objects)
    return {"objectness": objectness / total, "proposal_box": box / total}


def attribute_loss(logits: Tensor, attributes: Tensor) -> Tensor:
    """Cross entropy, averaged over a box's attributes, then over the boxes that have any."""
    present = attributes != PADDING
    surprise = -logits.log_softmax(-1).gather(-1, attributes.clamp(min=0))
    per_box = (surprise * present).sum(-1) / present.sum(-1).clamp(min=1)
    return per_box.sum() / present.any(-1).sum().clamp(min=1)


def _region_losses(
    detector: Detector,
    maps: list[Tensor],
    proposals: Proposals,
    targets: Targets,
    settings: DetectorTraining,
) -> dict[str, Tensor]:
    # The true boxes are regions too, so the heads learn before the proposals are any good.
    regions = torch.cat([proposals.boxes, targets.boxes], 1)
    usable = torch.cat([proposals.valid, area(targets.boxes) > 0], 1)
    matches = match_regions(regions, usable, targets.boxes)
    front = int(settings.regions_per_image * settings.foreground_share)
    indexes, foreground, valid = sample(matches, settings.regions_per_image, front)
    regions, objects = take(regions, indexes), matches.objects.gather(1, indexes)
    classes = take(targets.classes, objects).where(foreground, detector.background)
    with _mixed_precision(regions.device, settings):
        features = detector.region_features(maps, regions)
    logits = detector.classifier(features)
    entropy = functional.cross_entropy(logits.flatten(0, 1), classes.flatten(), reduction="none")
    total = valid.sum().clamp(min=1)

    features, regions, objects, classes, foreground = (
        tensor[:, :front] for tensor in (features, regions, objects, classes, foreground)
    )
    deltas, wanted = detector.regressor(features, classes), take(targets.boxes, objects)
    box = _box_loss(detector.regressor.transform, deltas, regions, wanted, foreground)
    attributes = take(targets.attributes, objects).where(foreground[..., None], PADDING)
    attribute = attribute_loss(detector.attribute_head(features, classes), attributes)
    return {
        "class": (entropy * valid.flatten()).sum() / total,
        "box": box / total,
        "attribute": settings.attribute_weight * attribute,
    }


def _box_loss(
    transform: Box2BoxTransform, deltas: Tensor, boxes: Tensor, wanted: Tensor, foreground: Tensor
) -> Tensor:
    """The summed L1 loss of the foreground. The rest may be empty boxes, which have no deltas."""
    mask, unit = foreground[..., None], torch.arange(4, device=boxes.device) // 2
    target = encode(transform, boxes.where(mask, unit), wanted.where(mask, unit))
    return ((deltas - target).abs() * mask).sum()


def _mixed_precision(device: torch.device, settings: DetectorTraining) -> torch.autocast:
    # bfloat16 needs no loss scaling. Devices that only emulate it train in float32.
    wanted = device.type == "cuda" if settings.precision is None else settings.precision == "half"
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))
