"""Word vectors from a sentence encoder of BERT's kind on the Hugging Face hub."""

from collections.abc import Sequence
from functools import cache
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from scenemill.featurize.hub import HubError, fetch_file
from scenemill.schema.errors import InputError

_WEIGHTS = "model.safetensors"
_BESIDE = ("config.json", "tokenizer.json", "tokenizer_config.json")
_BATCH = 256


def fetch_text_model(name: str) -> Path:
    """Downloads the model, unless it is cached, and returns its weights. Raises InputError."""
    try:
        return fetch_file(name, _WEIGHTS, also=_BESIDE)
    except HubError as error:
        raise InputError(
            f"{name}: cannot be downloaded from the Hugging Face hub ({error}); run `scenemill "
            "download RECIPE` where there is a network, or set reasoner.word_vectors.glove"
        ) from error


def text_directions(name: str, texts: Sequence[str], size: int) -> np.ndarray:
    """Embeds each text as a unit vector of `size` numbers, which no other text affects."""
    import torch

    tokenizer, model = _load(name)
    embedded = [np.empty((0, model.config.hidden_size), np.float32)]
    for some in batched(texts, _BATCH):
        tokens = tokenizer(list(some), padding=True, truncation=True, return_tensors="pt")
        with torch.no_grad():
            states = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
        embedded.append(states.sum(1).numpy())
    projected = np.concatenate(embedded) @ _projection(model.config.hidden_size, size)
    return projected / np.linalg.norm(projected, axis=1, keepdims=True)


def _projection(inputs: int, outputs: int) -> np.ndarray:
    """A fixed random rotation, cut to size. It keeps cosines, on average."""
    side = max(inputs, outputs)
    rotation, triangle = np.linalg.qr(np.random.default_rng(0).standard_normal((side, side)))
    return (rotation * np.sign(triangle.diagonal()))[:inputs, :outputs]  # signs differ by LAPACK


@cache
def _load(name: str) -> tuple[Any, Any]:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = fetch_text_model(name).parent
    with torch.random.fork_rng(devices=[]):  # loading must not shift a training's seed
        model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
    return transformers.AutoTokenizer.from_pretrained(folder), model.eval()
