"""The parser that a training starts from: random, or with word vectors or a pretrained encoder."""

import torch

from scenemill.featurize.vocabulary.settings import WordVectorSettings
from scenemill.featurize.vocabulary.word_vectors import word_vectors
from scenemill.parse.seq2graph.encoder import Encoder
from scenemill.parse.seq2graph.parser import Parser
from scenemill.parse.seq2graph.pretrained import Pretrained
from scenemill.schema.errors import InputError
from scenemill.train.parser.examples.parsing import ParsingExamples
from scenemill.train.parser.settings import WORD_VECTOR_SIZE, ParserTraining

_DEVIATION = 0.4  # twice that of the random rows, which they must outweigh


def check_start(settings: ParserTraining) -> None:
    """Raises now what `initial_parser` would raise only after all questions are read."""
    _pretrained(settings)
    if settings.word_vectors:
        word_vectors(["the"], settings.word_vectors, WORD_VECTOR_SIZE)


def initial_parser(examples: ParsingExamples, settings: ParserTraining) -> Parser:
    """The same for the same seed."""
    torch.manual_seed(settings.seed)
    pretrained = _pretrained(settings)
    parser = Parser(settings.size(len(examples)).architecture, examples.lexicon(), pretrained)
    if settings.word_vectors:
        _start_from_vectors(parser.network.encoder, list(examples.words), settings.word_vectors)
    return parser


def _pretrained(settings: ParserTraining) -> Pretrained | None:
    if (folder := settings.pretrained_folder) and not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    name = folder or settings.pretrained
    return Pretrained.fetch(str(name), settings.pretrained_layers) if name else None


@torch.no_grad()
def _start_from_vectors(encoder: Encoder, words: list[str], source: WordVectorSettings) -> None:
    """A word's row begins as the main components of its vector, as many as fit."""
    weight = encoder.embedding.weight
    vectors = torch.from_numpy(word_vectors(words, source, WORD_VECTOR_SIZE))
    vectors = torch.nn.functional.normalize(vectors - vectors.mean(0))
    components = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[: weight.shape[1]].T
    components *= _DEVIATION / components.square().mean().sqrt().clamp(min=1e-6)
    weight[[encoder.rows[word] for word in words], : components.shape[1]] = components.to(weight)
