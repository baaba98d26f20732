"""Image files to batches, read and decoded on threads while the network works."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import torch

from scenemill.featurize.detector.images import Images, padded_shape
from scenemill.featurize.detector.inference.decoding import DeviceDecoder
from scenemill.io.prefetch import run_ahead
from scenemill.schema.errors import Reject
from scenemill.schema.image import ImageFile, Scaling
from scenemill.sources.images import (
    Resized,
    Undecoded,
    UnreadableImageError,
    read_resized,
    read_undecoded,
)

_GPU_READERS = 4
_CPU_PIXELS = 1 << 19  # a larger batch leaves the cache, and is slower

_Read = tuple[ImageFile, Resized | Undecoded]


class Original(NamedTuple):
    """An image's file, and its upright size before scaling."""

    file: ImageFile
    width: int
    height: int


class Batch(NamedTuple):
    """Images of one padded shape. Only those that a GPU decoded are on it already."""

    originals: list[Original]
    images: Images


def read_for(scaling: Scaling, file: ImageFile) -> Resized | Reject:
    """An image at the size that a detector takes."""
    try:
        return read_resized(file, scaling)
    except UnreadableImageError as error:
        return error.reject


def same_shape_batches(
    files: Iterable[ImageFile],
    scaling: Scaling,
    size: int,
    device: torch.device,
    device_decodes: bool,
) -> Iterator[Batch | Reject]:
    """Batches in which no image is padded more than it would be alone.

    The network sees the padding, so any more would make a result depend on the rest of the batch.
    """
    on_gpu = device.type == "cuda"
    read = partial(_read, scaling, device_decodes)
    images = run_ahead(read, files, _GPU_READERS if on_gpu else 1, ahead=2 * size)
    groups = _same_shape_groups(images, scaling.multiple, size, None if on_gpu else _CPU_PIXELS)
    decode = DeviceDecoder(device, scaling.multiple)
    for made in run_ahead(partial(_assemble, scaling, decode), groups, 1, ahead=2):
        yield from made


def _read(scaling: Scaling, device_decodes: bool, file: ImageFile) -> _Read | Reject:
    image = (device_decodes and read_undecoded(file, scaling)) or read_for(scaling, file)
    return image if isinstance(image, Reject) else (file, image)


def _same_shape_groups(
    images: Iterable[_Read | Reject], multiple: int, size: int, most_pixels: int | None
) -> Iterator[list[_Read] | Reject]:
    waiting: dict[tuple[int, int], list[_Read]] = defaultdict(list)
    for image in images:
        if isinstance(image, Reject):
            yield image
            continue
        height, width = shape = padded_shape(image[1].shape, multiple)
        waiting[shape].append(image)
        count = len(waiting[shape])
        if count == size or (most_pixels and (count + 1) * height * width > most_pixels):
            yield waiting.pop(shape)
    yield from waiting.values()


def _assemble(
    scaling: Scaling, decode: DeviceDecoder, group: list[_Read] | Reject
) -> list[Batch | Reject]:
    if isinstance(group, Reject):
        return [group]
    originals = [Original(file, image.width, image.height) for file, image in group]
    decoded = [image.pixels for _, image in group if isinstance(image, Resized)]
    if len(decoded) == len(group):
        return [Batch(originals, Images.stack(decoded, scaling.multiple))]
    try:
        return [Batch(originals, decode([image for _, image in group]))]
    except RuntimeError:
        # The device gave up, or is out of memory. Pillow decides what is readable, as on a CPU.
        again = (_read(scaling, False, file) for file, _ in group)
        groups = _same_shape_groups(again, scaling.multiple, len(group), None)
        return [made for each in groups for made in _assemble(scaling, decode, each)]
