"""Image files to batches, decoded on threads while the network works."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from scenemill.featurize.detector.model import padded_shape
from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.errors import Reject
from scenemill.schema.image import ImageFile
from scenemill.sources.images import Resized, UnreadableImageError, read_resized

Batch = list[tuple[str, Resized]]
"""Images with their ids."""

_BATCHES_AHEAD = 3


def read_for(architecture: Architecture, file: ImageFile) -> Resized | Reject:
    """An image at the size that a detector takes."""
    try:
        return read_resized(file, architecture.shorter_side, architecture.longer_side)
    except UnreadableImageError as error:
        return error.reject


def same_shape_batches(
    files: Iterable[ImageFile], architecture: Architecture, size: int
) -> Iterator[Batch | Reject]:
    """Batches in which no image is padded more than it would be alone.

    The network sees the padding, so any more would make a result depend on the rest of the batch.
    """
    waiting: dict[tuple[int, int], Batch] = defaultdict(list)
    for image_id, reading in _read_ahead(files, architecture, _BATCHES_AHEAD * size):
        if isinstance(image := reading.result(), Reject):
            yield image
            continue
        shape = padded_shape(image.pixels)
        waiting[shape].append((image_id, image))
        if len(waiting[shape]) == size:
            yield waiting.pop(shape)
    yield from waiting.values()


def _read_ahead(
    files: Iterable[ImageFile], architecture: Architecture, ahead: int
) -> Iterator[tuple[str, Future[Resized | Reject]]]:
    started: deque[tuple[str, Future[Resized | Reject]]] = deque()
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        for file in files:
            started.append((file.image_id, threads.submit(read_for, architecture, file)))
            if len(started) > ahead:
                yield started.popleft()
        yield from started
