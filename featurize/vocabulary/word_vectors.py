"""A first vector for each concept."""

import hashlib
import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from scenemill.featurize.vocabulary.settings import WordVectorSettings
from scenemill.featurize.vocabulary.text_model import fetch_text_model, text_directions
from scenemill.schema.errors import InputError
from scenemill.sources.checksums import Checksums
from scenemill.sources.glove import read_glove

if TYPE_CHECKING:
    from spacy.vocab import Vocab

GLOVE_DEVIATION = 0.4
"""About the size of one of GloVe's numbers; the scale when no real vector sets one."""


def word_vectors(
    concepts: Sequence[str], settings: WordVectorSettings, size: int, length: float | None = None
) -> np.ndarray:
    """(concepts, size) float32: for each concept, the mean of its words' vectors.

    A word that the source lacks gets a pseudo-random direction that depends on its text alone,
    at `length`, or else at the mean length of the vectors that were found.
    """
    phrases = [re.findall(r"[^\s_/-]+", concept.lower()) or [concept] for concept in concepts]
    wanted = {word for phrase in phrases for word in phrase}
    vectors = _look_up(wanted, settings, size)
    if length is None:
        lengths = [np.linalg.norm(vectors[word]) for word in sorted(vectors)]
        length = float(np.mean(lengths)) if lengths else GLOVE_DEVIATION * size**0.5
    vectors |= {word: length * _direction(word, size) for word in wanted - vectors.keys()}
    means = [np.mean([vectors[word] for word in phrase], axis=0) for phrase in phrases]
    return np.array(means, dtype=np.float32).reshape(len(concepts), size)


def source_checksum(settings: WordVectorSettings, memory: Checksums | None = None) -> str:
    """A hash of the content of the vectors' source; empty for pseudo-random ones."""
    if settings.glove:
        return (memory or Checksums()).of_paths([settings.glove])[settings.glove]
    if settings.spacy_model:
        table = np.ascontiguousarray(_spacy_vocab(settings.spacy_model).vectors.data)
        return hashlib.sha256(table.data).hexdigest()
    if settings.text_model:
        weights = fetch_text_model(settings.text_model)
        return (memory or Checksums()).of_paths([weights])[weights]
    return ""


def _look_up(wanted: set[str], settings: WordVectorSettings, size: int) -> dict[str, np.ndarray]:
    if settings.glove:
        return read_glove(settings.glove, wanted, size)
    if settings.spacy_model:
        return _spacy_vectors(settings.spacy_model, wanted, size)
    if settings.text_model:
        words = sorted(wanted)
        vectors = text_directions(settings.text_model, words, size) * GLOVE_DEVIATION * size**0.5
        return dict(zip(words, vectors, strict=True))
    return {}


def _spacy_vectors(model: str, wanted: Collection[str], size: int) -> dict[str, np.ndarray]:
    vocab = _spacy_vocab(model)
    if vocab.vectors_length != size:
        found = f"vectors of {vocab.vectors_length} numbers" if vocab.vectors_length else "none"
        raise InputError(f"{model}: word vectors of {size} numbers are needed, and it has {found}")
    return {word: np.asarray(vocab.get_vector(word)) for word in wanted if vocab.has_vector(word)}


@cache
def _spacy_vocab(model: str) -> "Vocab":
    import spacy

    try:
        return spacy.load(model).vocab
    except OSError as error:
        raise InputError(f"{model}: no such spaCy model is installed") from error


def _direction(word: str, size: int) -> np.ndarray:
    seed = int.from_bytes(hashlib.sha256(word.encode()).digest())
    vector = np.random.default_rng(seed).standard_normal(size)
    return vector / np.linalg.norm(vector)
