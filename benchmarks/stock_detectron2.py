"""detectron2's own Faster R-CNN, built from its config, with the weights of one of ours.

It has no attribute head, and is handed images that are already decoded and scaled.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from detectron2.config import CfgNode, get_cfg
from detectron2.modeling import GeneralizedRCNN, build_model
from detectron2.structures import Boxes, Instances
from torch import Tensor

from scenemill.featurize.detector.images import IMAGENET_DEVIATION, IMAGENET_MEAN
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.ops.boxes import area
from scenemill.featurize.detector.settings import BoxSelection
from scenemill.featurize.device import default_device
from scenemill.train.detector.examples import Batch

Inputs = list[dict[str, Any]]

_RENAMES = {
    "rpn.head": "proposal_generator.rpn_head",
    "box_head.stage": "roi_heads.res5",
    "box_head.first": "roi_heads.box_head.fc1",
    "box_head.second": "roi_heads.box_head.fc2",
    "classifier": "roi_heads.box_predictor.cls_score",
    "regressor": "roi_heads.box_predictor.bbox_pred",
}


class Options(NamedTuple):
    """What a user can change in stock without touching its code."""

    autocast: bool = True
    channels_last: bool = False
    batched: bool = True


def best_options(seconds: Callable[[Options], float], names: tuple[str, ...]) -> Options:
    """Turns each named option over in turn, and keeps the change if it is faster."""
    best = Options()
    least = seconds(best)
    for name in names:
        other = best._replace(**{name: not getattr(best, name)})
        if (took := seconds(other)) < least:
            best, least = other, took
    return best


def stock_model(ours: Detector, regions_per_image: int = 512) -> GeneralizedRCNN:
    """On the default device. Its classes are ours without the first, which is our background."""
    model = build_model(_config(ours, regions_per_image))
    model.load_state_dict(_weights(ours))
    return model


def lay_out(model: GeneralizedRCNN, options: Options) -> None:
    """Sets the memory format of the weights, which the activations then follow."""
    last = options.channels_last
    model.to(memory_format=torch.channels_last if last else torch.contiguous_format)


def stock_inputs(batch: Batch) -> Inputs:
    """One of our training batches, as stock takes it."""
    inputs = []
    for pixels, size, boxes, classes in zip(*batch.images, *batch.targets[:2], strict=True):
        (width, height), real = size.int().tolist(), area(boxes) > 0
        truth = Instances(
            (height, width), gt_boxes=Boxes(boxes[real]), gt_classes=classes[real] - 1
        )
        image = pixels[:height, :width].permute(2, 0, 1).contiguous()
        inputs.append({"image": image, "instances": truth})
    return inputs


def _config(ours: Detector, regions_per_image: int) -> CfgNode:
    architecture, selection, config = ours.architecture, BoxSelection(), get_cfg()
    pyramid = architecture.layout == "fpn"
    levels = 5 if pyramid else 1
    values = {
        "DEVICE": str(default_device()),
        "PIXEL_MEAN": IMAGENET_MEAN,
        "PIXEL_STD": IMAGENET_DEVIATION,
        "RESNETS.DEPTH": architecture.depth,
        "RESNETS.STRIDE_IN_1X1": False,
        "RPN.PRE_NMS_TOPK_TEST": 20 * architecture.proposals // levels,
        "RPN.POST_NMS_TOPK_TEST": architecture.proposals,
        "RPN.PRE_NMS_TOPK_TRAIN": min(80 * regions_per_image, 12_000) // levels,
        "RPN.POST_NMS_TOPK_TRAIN": 4 * regions_per_image,
        "ROI_HEADS.NUM_CLASSES": len(ours.vocabulary.classes) - 1,
        "ROI_HEADS.BATCH_SIZE_PER_IMAGE": regions_per_image,
        "ROI_HEADS.SCORE_THRESH_TEST": selection.score_threshold,
        "ROI_HEADS.NMS_THRESH_TEST": selection.nms_threshold,
        "ROI_BOX_HEAD.POOLER_SAMPLING_RATIO": 2 if pyramid else 1,
        "ROI_BOX_HEAD.POOLER_RESOLUTION": architecture.pooled_size * (1 if pyramid else 2),
        "ANCHOR_GENERATOR.SIZES": [list(architecture.anchor_sizes)],
    }
    if pyramid:
        stages = ["res2", "res3", "res4", "res5"]
        values |= {
            "BACKBONE.NAME": "build_resnet_fpn_backbone",
            "RESNETS.OUT_FEATURES": stages,
            "FPN.IN_FEATURES": stages,
            "ANCHOR_GENERATOR.SIZES": [[size] for size in architecture.anchor_sizes],
            "RPN.IN_FEATURES": ["p2", "p3", "p4", "p5", "p6"],
            "ROI_HEADS.NAME": "StandardROIHeads",
            "ROI_HEADS.IN_FEATURES": ["p2", "p3", "p4", "p5"],
            "ROI_BOX_HEAD.NAME": "FastRCNNConvFCHead",
            "ROI_BOX_HEAD.NUM_FC": 2,
        }
    for key, value in values.items():
        config.merge_from_list([f"MODEL.{key}", value])
    return config


def _weights(ours: Detector) -> dict[str, Tensor]:
    weights = {}
    for name, tensor in ours.state_dict().items():
        if name.startswith("classifier"):
            tensor = tensor.roll(-1, 0)  # stock's background is last
        elif name.startswith("regressor"):
            tensor = tensor[1:].reshape(4 * (len(tensor) - 1), -1).squeeze(1)
        elif name == "box_head.first.weight":  # stock pools with channels first
            bins = ours.architecture.pooled_size**2
            tensor = tensor.unflatten(1, (bins, -1)).transpose(1, 2).flatten(1)
        for old, new in _RENAMES.items():
            name = name.replace(old, new)
        if not name.startswith("attribute_head"):
            weights[name] = tensor
    return weights
