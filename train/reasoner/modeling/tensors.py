"""Tensor operations shaped for the device: few waits on a GPU, the fastest kernels on a CPU."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

EPSILON = 1e-6
CPU_PIECE = 2_500_000
"""So many numbers stay in a CPU's cache, and in memory that the allocator reuses."""
_GPU_PIECE = 500_000_000
_LARGE_PRODUCT = 30_000_000  # multiplications


def upload(indices: np.ndarray, device: torch.device) -> Tensor:
    """Integers on the device. Unlike `torch.as_tensor`, it does not wait for a GPU's queue."""
    return torch.from_numpy(np.array(indices, np.int64)).to(device, non_blocking=True)


def piece_length(numbers_each: int, device: torch.device) -> int:
    """How many items of this many numbers to work on at once."""
    return max(1, (CPU_PIECE if device.type == "cpu" else _GPU_PIECE) // numbers_each)


def slices(count: int, length: int) -> Iterator[slice]:
    """Consecutive slices of at most this length, which cover `count` items."""
    return (slice(start, start + length) for start in range(0, count, length))


def dense(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear` of (scenes, boxes, size).

    On a CPU a large one runs as a 1x1 convolution, which goes to oneDNN. That is over twice as
    fast on AMD's processors, where MKL leaves AVX-512 unused.
    """
    if inputs.device.type != "cpu" or inputs.numel() * len(weight) < _LARGE_PRODUCT:
        return functional.linear(inputs, weight, bias)
    image = inputs.unsqueeze(0).permute(0, 3, 1, 2)
    # Dilating a single tap changes nothing, but without it torch skips oneDNN on one thread.
    result = functional.conv2d(image, weight[:, :, None, None], bias, dilation=2)
    return result.permute(0, 2, 3, 1).squeeze(0)


def unit(vectors: Tensor) -> Tensor:
    """Scaled to length 1. Zero stays zero, with a finite gradient."""
    size = vectors.shape[-1]
    return functional.rms_norm(vectors, (size,), eps=EPSILON / size) * size**-0.5
