"""The device that models run on."""

import os

import torch


def default_device() -> torch.device:
    """CUDA when present, else the CPU. Under `torchrun` each process has a GPU of its own."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if "LOCAL_RANK" in os.environ:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return torch.device("cuda", torch.cuda.current_device())


def fast_precision(device: torch.device) -> torch.dtype:
    """The 16-bit type that a device computes natively, or else float32."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
