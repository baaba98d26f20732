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
