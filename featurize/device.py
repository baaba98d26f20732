"""The device that models run on."""

import ctypes
import gc
import os

import torch


def gpu_count() -> int:
    """Those that can be used. torch also counts GPUs whose driver is too old for it."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def default_device() -> torch.device:
    """CUDA when present, else the CPU. Under `torchrun` each process has a GPU of its own."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if "LOCAL_RANK" in os.environ:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return torch.device("cuda", torch.cuda.current_device())


def release_memory() -> None:
    """Gives up the GPU memory that torch keeps for reuse. To others it looks taken."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def trim_heap() -> None:
    """Gives the system the free gaps in this process's heap. Only glibc keeps them, and can."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes it natively."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> torch.dtype:
    """For inference: the 16-bit type that suits the device, or else float32."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def require_finite(*tensors: torch.Tensor) -> None:
    """Raises FloatingPointError. A NaN fails every comparison, so it would pass for no object."""
    if not torch.stack([each.sum(dtype=torch.float32) for each in tensors]).isfinite().all():
        raise FloatingPointError
