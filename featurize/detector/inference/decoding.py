"""JPEGs decoded and scaled on the device that will use them: by nvJPEG on a GPU."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.io import ImageReadMode, decode_jpeg

from scenemill.featurize.detector.images import PADDING_COLOR, Images, padded_shape
from scenemill.sources.images import Resized, Undecoded


class DeviceDecoder:
    """For one thread beside the network's. On a stream of its own, it does not wait for that."""

    def __init__(self, device: torch.device, multiple: int) -> None:
        self.device, self.multiple = device, multiple
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def __call__(self, images: Sequence[Resized | Undecoded]) -> Images:
        """Images of one padded shape, of which some are decoded already. Raises RuntimeError."""
        if self.stream is None:
            return _decode(images, self.device, self.multiple)
        # A new thread starts on GPU 0. Without the first of these it would take memory there.
        with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
            batch = _decode(images, self.device, self.multiple)
            self.stream.synchronize()
        for tensor in batch:
            tensor.record_stream(torch.cuda.default_stream(self.device))
        return batch


def _decode(images: Sequence[Resized | Undecoded], device: torch.device, multiple: int) -> Images:
    encoded = [bytearray(image.data) for image in images if isinstance(image, Undecoded)]
    tensors = [torch.frombuffer(data, dtype=torch.uint8) for data in encoded]
    decoded = iter(decode_jpeg(tensors, ImageReadMode.RGB, device))
    color = torch.from_numpy(PADDING_COLOR).to(device)
    pixels = color.repeat(len(images), *padded_shape(images[0].shape, multiple), 1)
    for padded, image in zip(pixels, images, strict=True):
        height, width = image.shape
        if isinstance(image, Resized):
            padded[:height, :width] = torch.from_numpy(image.pixels)
        else:
            padded[:height, :width] = _scale(next(decoded), image.shape)
    sizes = torch.tensor([image.shape[::-1] for image in images], dtype=torch.float32)
    return Images(pixels, sizes.to(device))


def _scale(image: Tensor, shape: tuple[int, int]) -> Tensor:
    """(3, H, W) -> (height, width, 3), with Pillow's bilinear filter."""
    scaled = functional.interpolate(image[None].float(), shape, mode="bilinear", antialias=True)
    return scaled[0].round_().permute(1, 2, 0)
