"""Padded batches of images."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
PADDING_COLOR = np.round(IMAGENET_MEAN).astype(np.uint8)
_LARGEST_STRIDE = 32


def padded_shape(shape: tuple[int, ...], multiple: int) -> tuple[int, int]:
    """An image's height and width, each rounded up to a multiple."""
    height, width = (side + -side % multiple for side in shape[:2])
    return height, width


class Images(NamedTuple):
    """A batch. Each image lies in the top left corner, and the mean colour fills the rest."""

    pixels: Tensor  # (N, H, W, 3) uint8 RGB
    sizes: Tensor  # (N, 2) float32 width and height before padding

    @classmethod
    def stack(cls, images: Sequence[np.ndarray], multiple: int = _LARGEST_STRIDE) -> Self:
        """Pads (height, width, 3) arrays to one shape."""
        height, width = np.max([padded_shape(image.shape, multiple) for image in images], axis=0)
        pixels = np.empty((len(images), height, width, 3), np.uint8)
        pixels[:] = np.tile(PADDING_COLOR, (width, 1))
        for padded, image in zip(pixels, images, strict=True):
            padded[: image.shape[0], : image.shape[1]] = image
        sizes = torch.tensor([image.shape[1::-1] for image in images], dtype=torch.float32)
        return cls(torch.from_numpy(pixels), sizes)

    def to(self, device: torch.device) -> Self:
        """The same batch on a device."""
        return type(self)(*(tensor.to(device, non_blocking=True) for tensor in self))
