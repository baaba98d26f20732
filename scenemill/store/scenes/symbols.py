"""Shorter forms of symbolic vectors: their k largest entries, and their likeliest labels."""

from typing import Any

import numpy as np

from scenemill.schema.regions import (
    ATTRIBUTE_IDS,
    ATTRIBUTE_SCORES,
    CLASS_IDS,
    CLASS_SCORES,
    DETECTIONS,
    Arrays,
)
from scenemill.schema.vocabulary import NULL, Labels, Vocabulary

TOP_COLUMNS, TOP_VALUES = "top_columns", "top_values"  # (n, 2k): k classes, then k attributes
TOP_MASS = "top_mass"  # (n, 2): the probability that they hold, of classes and of attributes


def top_form(vectors: np.ndarray, vocabulary: Vocabulary, k: int) -> Arrays:
    """The k likeliest classes and the k likeliest attributes of each box, likeliest first."""
    columns, values = [], []
    for _, first, part in _parts(vectors, vocabulary):
        # The column breaks ties, so that the choice does not depend on numpy's algorithm.
        keys = -(part.astype(np.float32).view(np.int32).astype(np.int64) << 32)
        keys += np.arange(part.shape[1])
        kept = min(k, part.shape[1])
        best = np.sort(np.partition(keys, kept - 1)[:, :kept]) & 0xFFFFFFFF
        columns.append(first + best)
        values.append(np.take_along_axis(part, best, 1))
    return sparse_form(columns, values, vectors.shape[1])


def sparse_form(columns: list[np.ndarray], values: list[np.ndarray], size: int) -> Arrays:
    """From the (n, k) entries of the classes and those of the attributes."""
    return {
        TOP_COLUMNS: np.hstack(columns).astype(np.promote_types("u2", np.min_scalar_type(size))),
        TOP_VALUES: np.hstack(values),
        TOP_MASS: np.stack([part.sum(1, np.float32) for part in values], 1),
    }


def dense_form(arrays: Arrays, size: int) -> np.ndarray:
    """(n, size) vectors from the top-k form, with zeros for what it left out."""
    values = arrays[TOP_VALUES]
    vectors = np.zeros((len(values), size), values.dtype)
    vectors[np.arange(len(values))[:, None], arrays[TOP_COLUMNS]] = values
    return vectors


def likeliest(vectors: np.ndarray, vocabulary: Vocabulary) -> Arrays:
    """Each box's likeliest class and attribute other than NULL, with their probabilities."""
    found: list[np.ndarray] = []
    for labels, _, part in _parts(vectors, vocabulary):
        # Floats that are not negative are ordered as their bits, and float16 is slow to compare.
        keys = part.view(f"i{part.itemsize}").copy()
        keys[:, labels.columns[NULL]] = -1
        ids = keys.argmax(1).astype(np.int32)
        found += [ids, part[np.arange(len(part)), ids].astype(np.float32)]
    return dict(zip(DETECTIONS, found, strict=True))


def label_names(found: Arrays, vocabulary: Vocabulary) -> dict[str, Any]:
    """A scene's `labels` and `attributes`, from `likeliest`. One of probability 0 is blank."""
    return {
        field: tuple(
            labels.names[column] if score else ""
            for column, score in zip(found[ids].tolist(), found[scores].tolist(), strict=True)
        )
        for field, labels, ids, scores in (
            ("labels", vocabulary.classes, CLASS_IDS, CLASS_SCORES),
            ("attributes", vocabulary.attributes, ATTRIBUTE_IDS, ATTRIBUTE_SCORES),
        )
    }


def _parts(vectors: np.ndarray, vocabulary: Vocabulary) -> list[tuple[Labels, int, np.ndarray]]:
    """The classes and the attributes, each with its first column and its part of the vectors."""
    classes = len(vocabulary.classes)
    return [
        (vocabulary.classes, 0, vectors[:, :classes]),
        (vocabulary.attributes, classes, vectors[:, classes:]),
    ]
