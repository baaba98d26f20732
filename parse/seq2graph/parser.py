"""A trained parser: questions in, programs out."""

from collections.abc import Sequence
from itertools import batched, chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from scenemill.featurize.device import default_device
from scenemill.parse.seq2graph.actions import to_program
from scenemill.parse.seq2graph.decoding import decode
from scenemill.parse.seq2graph.encoder import Encoded
from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.parse.seq2graph.network import Network
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.parse.seq2graph.words import Words, check_question
from scenemill.schema.errors import InputError
from scenemill.schema.program import Program
from scenemill.store.files import read_json, replacing, write_json

ARCHITECTURE = "architecture.json"
LEXICON = "lexicon.json"
WEIGHTS = "weights.safetensors"

_CPU_BATCH, _CUDA_BATCH = 256, 4096


class Parsed(NamedTuple):
    """A canonical, well-typed program, and the model's probability of writing it as it did."""

    program: Program
    confidence: float


class Parser:
    """A network with its lexicon, on CUDA when present. A new one has random weights."""

    def __init__(self, architecture: Architecture, lexicon: Lexicon) -> None:
        self.architecture = architecture
        self.lexicon = lexicon
        self.device = default_device()
        self.network = Network(architecture, lexicon).to(self.device).eval()

    @classmethod
    def load(cls, folder: Path) -> "Parser":
        """Reads what `save` wrote."""
        for name in (ARCHITECTURE, LEXICON, WEIGHTS):
            if not (folder / name).is_file():
                raise InputError(f"{folder}: no {name}, so this is not a trained parser")
        try:
            architecture = Architecture.model_validate(read_json(folder / ARCHITECTURE, dict))
        except ValidationError as error:
            raise InputError(f"{folder / ARCHITECTURE}: not a parser's architecture") from error
        parser = cls(architecture, read_json(folder / LEXICON, Lexicon))
        try:
            parser.network.load_state_dict(load_file(folder / WEIGHTS))
        except (SafetensorError, RuntimeError) as error:
            cause = f"damaged, or not the weights of this {ARCHITECTURE} and {LEXICON}"
            raise InputError(f"{folder / WEIGHTS}: {cause}") from error
        return parser

    def save(self, folder: Path) -> None:
        """Writes all that `load` needs."""
        write_json(folder / ARCHITECTURE, self.architecture.model_dump())
        write_json(folder / LEXICON, self.lexicon)
        # Copies, as on CUDA an LSTM's weights share one buffer, which safetensors refuses.
        weights = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}
        with replacing(folder / WEIGHTS) as temporary:
            save_file(weights, temporary)

    def parse(self, texts: Sequence[str]) -> list[Parsed]:
        """A program for each text. Raises InputError for an empty or over-long one."""
        questions = [check_question(text) for text in texts]
        distinct = sorted(dict.fromkeys(questions), key=len)
        parsed: dict[Words, Parsed] = {}
        for batch in batched(distinct, _CUDA_BATCH if self.device.type == "cuda" else _CPU_BATCH):
            parsed.update(zip(batch, self._parse_batch(batch), strict=True))
        return [parsed[question] for question in questions]

    @torch.no_grad()
    def _parse_batch(self, questions: Sequence[Words]) -> list[Parsed]:
        decoded = decode(self.network, self._encode(questions))
        rows = zip(
            questions,
            decoded.actions.tolist(),
            decoded.spans.tolist(),
            decoded.log_probabilities.exp().tolist(),
            strict=True,
        )
        return [
            Parsed(to_program(zip(actions, spans, strict=True), words, self.lexicon), confidence)
            for words, actions, spans, confidence in rows
        ]

    def _encode(self, questions: Sequence[Words]) -> Encoded:
        words = list(chain.from_iterable(questions))
        rows = {word: row for row, word in enumerate(dict.fromkeys(words))}
        table = np.array([self.lexicon.feature_numbers(word) for word in rows])
        lengths = np.array([len(question) for question in questions])
        padded = np.zeros((len(questions), lengths.max()), np.int64)
        padded[np.arange(lengths.max()) < lengths[:, None]] = [rows[word] for word in words]
        tensors = (torch.as_tensor(array, device=self.device) for array in (table[padded], lengths))
        return self.network.encoder(*tensors)
