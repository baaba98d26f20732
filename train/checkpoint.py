"""The state of an unfinished training, in safetensors. Nothing is pickled."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec
import torch
from msgspec import Struct
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from scenemill.io.paths import local
from scenemill.schema.errors import InputError
from scenemill.store.weights import is_whole, write_weights

Weights = dict[str, Tensor]


class History(Struct):
    """A training's curves, as (step, value) points."""

    step: int = 0
    losses: list[tuple[int, float]] = []
    scores: list[tuple[int, float]] = []

    @property
    def best(self) -> tuple[int, float]:
        """The highest validation score and its step; of equal ones the last, as it trained most."""
        return max(reversed(self.scores), key=lambda point: point[1])


def copy_weights(model: nn.Module) -> Weights:
    """A snapshot on the CPU, which safetensors can write."""
    return {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in model.state_dict().items()
    }


class Checkpoints:
    """Two files in `scratch`, written in turn, so that one is whole whatever befalls the other."""

    def __init__(self, scratch: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self._paths = [scratch / f"checkpoint{mark}.safetensors" for mark in ("", "-2")]
        self._training = model, optimizer

    def restore(self) -> tuple[History, Weights]:
        """Loads the latest one that is whole, if any exists. Raises InputError if none is whole."""
        if not (found := [path for path in self._paths if path.exists()]):
            return History(), {}
        latest = max(found, key=_step)
        self._paths.sort(key=lambda path: path == latest)
        return load_checkpoint(latest, *self._training)

    def save(self, history: History, best: Weights) -> None:
        """Replaces the older one."""
        save_checkpoint(self._paths[0], *self._training, history, best)
        self._paths.reverse()


def _step(path: Path) -> int:
    with suppress(SafetensorError, msgspec.DecodeError), safe_open(local(path), "pt") as file:
        if is_whole(path):
            return msgspec.json.decode(file.metadata()["history"], type=History).step
    return -1


def save_checkpoint(
    path: Path, model: nn.Module, optimizer: torch.optim.Optimizer, history: History, best: Weights
) -> None:
    """Replaces the checkpoint atomically."""
    tensors = {f"model/{name}": tensor for name, tensor in copy_weights(model).items()}
    tensors |= {f"best/{name}": tensor for name, tensor in best.items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor.contiguous() for name, tensor in state.items()}
    write_weights(path, save(tensors, {"history": msgspec.json.encode(history).decode()}))


def load_checkpoint(
    path: Path, model: nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[History, Weights]:
    """Restores the model and the optimizer; returns the history and the best weights so far."""
    groups: dict[str, Weights] = defaultdict(dict)
    try:
        if not is_whole(path):
            raise SafetensorError("its tensors lack their checksum")
        with safe_open(local(path), "pt") as file:
            history = msgspec.json.decode(file.metadata()["history"], type=History)
            for key in file.keys():  # noqa: SIM118 (not a dict)
                group, name = key.split("/", 1)
                groups[group][name] = file.get_tensor(key)
    except (SafetensorError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: damaged ({error}); delete it to train from the start") from error
    model.load_state_dict(groups.pop("model"))
    best = groups.pop("best", {})
    state = {int(index): tensors for index, tensors in groups.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    for parameter, moments in optimizer.state.items():
        for name, moment in moments.items():
            # Fused optimizers need the parameter's memory layout, which the file does not keep.
            if moment.shape == parameter.shape:
                moments[name] = torch.empty_like(parameter).copy_(moment)
    return history, best
