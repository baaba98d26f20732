"""SigLIP's embeddings of texts. A list takes a CPU many seconds, so it is kept in HF_HOME."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import msgspec
import torch
from huggingface_hub import constants
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.nn import functional
from transformers import AutoTokenizer, SiglipTextModel

from scenemill.featurize.device import require_finite
from scenemill.featurize.ready.zero_shot.pretrained import load_pretrained
from scenemill.featurize.ready.zero_shot.spec import HubModel
from scenemill.io.files import replacing
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError

_TEXTS_AT_ONCE = 32


class TextEncoder:
    """Loads the text tower only if the cache lacks a list."""

    def __init__(self, model: HubModel, device: torch.device, dtype: torch.dtype) -> None:
        self.model, self.device, self.dtype = model, device, dtype

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """(len(texts), D) float32 unit vectors, on the device."""
        key = msgspec.json.encode([self.model.digest, str(self.dtype), texts])
        path = Path(constants.HF_ASSETS_CACHE, "scenemill", hashlib.sha256(key).hexdigest())
        with suppress(OSError, SafetensorError):
            return load(path.read_bytes())["texts"].to(self.device)
        vectors = self._encode(texts)
        with suppress(OSError), replacing(path) as temporary:  # a shared cache may be read-only
            temporary.write_bytes(save({"texts": vectors.cpu()}))
        return vectors

    @cached_property
    def _tokenizer_and_tower(self) -> tuple[Any, Any]:
        try:
            tokenizer = AutoTokenizer.from_pretrained(self.model.folder, trust_remote_code=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{self.model.name}: its tokenizer is missing or damaged") from error
        return tokenizer, load_pretrained(SiglipTextModel, self.model, self.dtype).to(self.device)

    @torch.no_grad()
    def _encode(self, texts: Sequence[str]) -> Tensor:
        tokenizer, tower = self._tokenizer_and_tower
        length, parts = tower.config.max_position_embeddings, []
        with progress_bar("reading the labels, once", len(texts)) as show:
            for part in batched(texts, _TEXTS_AT_ONCE):
                # SigLIP reads its last position, so it needs all the padding that it trained with.
                ids = tokenizer(
                    list(part), padding="max_length", max_length=length, truncation=True
                )
                parts.append(tower(torch.tensor(ids.input_ids, device=self.device)).pooler_output)
                show(sum(map(len, parts)))
        require_finite(*parts)
        return functional.normalize(torch.cat(parts).float(), dim=-1)
