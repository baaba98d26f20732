"""Boxes from an object detector of DETR's kind."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert
from transformers import AutoModelForObjectDetection

from scenemill.featurize.detector.ops.boxes import take
from scenemill.featurize.ready.zero_shot.pretrained import Normalizer, load_pretrained
from scenemill.featurize.ready.zero_shot.spec import HubModel

SIDE = 544  # on photographs this finds as many objects as keeping their shape does
_MOST_BOXES = 100


class Objects(NamedTuple):
    """R boxes of each image."""

    boxes: Tensor  # (N, R, 4) corners, as shares of the image's sides
    probabilities: Tensor  # (N, R, len(names)); a row adds up to the chance of an object


class BoxModel:
    """The detector, on a device. `names` are its own classes."""

    def __init__(self, model: HubModel, device: torch.device, dtype: torch.dtype) -> None:
        network = load_pretrained(AutoModelForObjectDetection, model, torch.float32)
        self.network = network.to(device, memory_format=torch.channels_last)
        self.names = [name for _, name in sorted(network.config.id2label.items())]
        self.normalize, self.dtype = Normalizer(model, device), dtype

    def __call__(self, pixels: Tensor) -> Objects:
        """Finds the likeliest objects in (N, H, W, 3) uint8 images."""
        images = self.normalize(pixels)
        if images.shape[2:] != (SIDE, SIDE):
            images = functional.interpolate(images, SIDE, mode="bilinear", antialias=True)
        with torch.autocast(pixels.device.type, self.dtype, enabled=self.dtype != torch.float32):
            found = self.network(pixel_values=images)
        logits = found.logits.float()
        if logits.shape[-1] > len(self.names):  # DETR has a last class for "no object"
            probabilities = logits.softmax(-1)[..., :-1]
        else:  # its successors score each class on its own
            probabilities = logits.softmax(-1) * logits.amax(-1, keepdim=True).sigmoid()
        boxes = box_convert(found.pred_boxes.float(), "cxcywh", "xyxy").clamp(0, 1)
        best = probabilities.sum(-1).topk(min(_MOST_BOXES, boxes.shape[1])).indices
        return Objects(take(boxes, best), take(probabilities, best))
