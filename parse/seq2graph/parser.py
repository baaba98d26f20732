"""A trained parser: questions in, programs out."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from scenemill.featurize.device import default_device
from scenemill.io.paths import as_path
from scenemill.parse.seq2graph.actions import to_node
from scenemill.parse.seq2graph.constraints import Rules
from scenemill.parse.seq2graph.decoding import batches_by_length, decode
from scenemill.parse.seq2graph.encoder import Encoder
from scenemill.parse.seq2graph.folder import (
    load_weights,
    read_plan,
    read_pretrained,
    require_rows,
    save_network,
)
from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.parse.seq2graph.network import Network
from scenemill.parse.seq2graph.pretrained import Pretrained
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.parse.seq2graph.words import Words, check_question, question_fault, split_words
from scenemill.schema.errors import InputError
from scenemill.schema.program import Node, Program, linearize


class Parsed(NamedTuple):
    """A canonical, well-typed program, and the model's probability of writing it as it did."""

    program: Program
    confidence: float


class Parser:
    """A network with its lexicon, on CUDA when present. A new one has random weights."""

    def __init__(
        self, architecture: Architecture, lexicon: Lexicon, pretrained: Pretrained | None = None
    ) -> None:
        self.lexicon = lexicon
        encoder = Encoder(architecture, lexicon.features, pretrained)
        self.network = Network(architecture, encoder, Rules(lexicon.labels))
        self.network.to(default_device()).eval()

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Parser":
        """Reads what `save` wrote."""
        folder = as_path(folder)
        architecture, lexicon = read_plan(folder, Lexicon, "parser")
        require_rows(folder, architecture, len(lexicon.features) + len(lexicon.labels))
        parser = cls(architecture, lexicon, read_pretrained(folder))
        load_weights(folder, parser.network)
        return parser

    def save(self, folder: Path) -> None:
        """Writes all that `load` needs."""
        save_network(folder, self.network, self.lexicon)

    def parse(self, texts: Sequence[str], beam: int = 1) -> list[Parsed]:
        """A program for each text. Raises InputError for an empty or over-long one."""
        return self._each(texts, beam, lambda tree, confidence: Parsed(linearize(tree), confidence))

    def try_parse(self, texts: Sequence[str], beam: int = 1) -> list[Parsed | None]:
        """As `parse`, with None for a text that has a `question_fault`."""
        fit = [text for text in dict.fromkeys(texts) if not question_fault(text)]
        parsed = dict(zip(fit, self.parse(fit, beam), strict=True))
        return [parsed.get(text) for text in texts]

    def trees(self, texts: Sequence[str], beam: int = 1) -> list[Node]:
        """As `parse`, with options and sides still in the order in which they were written."""
        return self._each(texts, beam, lambda tree, _: tree)

    def _each[T](
        self, texts: Sequence[str], beam: int, finish: Callable[[Node, float], T]
    ) -> list[T]:
        if isinstance(texts, str):
            raise TypeError("expected a list of questions, not one string")
        if beam < 1:
            raise InputError(f"the beam's width is {beam}, and must be 1 or more")
        for text in texts:
            check_question(text)
        questions = [split_words(text) for text in texts]
        results: dict[Words, T] = {}
        for batch in batches_by_length(self.network, questions, beam):
            decoded = decode(self.network, batch, beam)
            best = (decoded.actions, decoded.spans, decoded.log_probabilities.exp())
            rows = zip(batch, *(tensor[:, 0].tolist() for tensor in best), strict=True)
            for words, actions, spans, confidence in rows:
                tree = to_node(zip(actions, spans, strict=True), words, self.lexicon)
                results[words] = finish(tree, confidence)
        return [results[question] for question in questions]
