"""Loads models with `transformers`, from safetensors only and without running a folder's code."""

from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor

from scenemill.featurize.ready.zero_shot.spec import HubModel
from scenemill.schema.errors import InputError

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def load_pretrained(kind: Any, model: HubModel, dtype: torch.dtype) -> Any:
    """The model, or one of its towers, as the `transformers` class `kind`. Raises InputError."""
    try:
        network, report = kind.from_pretrained(
            model.folder,
            dtype=dtype,
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            output_loading_info=True,
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{model.name}: cannot be loaded: {cause}") from error
    if missing := report["missing_keys"]:  # transformers would fill them with random numbers
        raise InputError(f"{model.name}: its weights lack {min(missing)}")
    return network.eval()


class Normalizer:
    """Scales pixels as a model's own preprocessor does."""

    def __init__(self, model: HubModel, device: torch.device) -> None:
        config = model.read("preprocessor_config.json")
        mean, deviation = config.get("image_mean", 0.0), config.get("image_std", 1.0)
        if not config.get("do_normalize", True):
            mean, deviation = 0.0, 1.0
        self.mean, self.deviation = (
            255 * torch.tensor(values, device=device) for values in (mean, deviation)
        )

    def __call__(self, pixels: Tensor) -> Tensor:
        """(N, H, W, 3) uint8 -> (N, 3, H, W) float32, with channels last."""
        return ((pixels - self.mean) / self.deviation).permute(0, 3, 1, 2)
