"""From an image of a feature file to the arrays that a store keeps of it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenemill.featurize.vocabulary import attribute_column, class_column
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.regions import (
    ATTRIBUTE_IDS,
    ATTRIBUTE_LOGITS,
    ATTRIBUTE_SCORES,
    BOXES,
    CLASS_DISTRIBUTIONS,
    CLASS_IDS,
    CLASS_SCORES,
    DETECTIONS,
    DISTRIBUTIONS,
    FEATURES,
    NO_LABEL,
    Arrays,
    Regions,
)
from scenemill.schema.scene import SceneKind
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.vocabularies import PublishedLists
from scenemill.store.scenes.hdf5 import SCORES, VECTORS
from scenemill.store.scenes.symbols import sparse_form
from scenemill.store.scenes.writing import symbolic_arrays


@dataclass(frozen=True)
class Conversion:
    """`shapes` are those of a box's row in each array, and every image must have them."""

    source: str
    kind: SceneKind
    shapes: dict[str, tuple[int, ...]]
    labelled: bool  # whether a vocabulary was named for the source's detections
    top_k: int | None
    keep_source: bool  # whether to keep the arrays that scenes do not need, for export
    names: PublishedLists | None = None  # what its ids stand for, if the source says

    @classmethod
    def plan(
        cls,
        source: Path,
        example: Regions,
        kind: SceneKind | None,
        vocabulary: Vocabulary | None,
        top_k: int | None,
        keep_source: bool,
        names: PublishedLists | None = None,
    ) -> "Conversion":
        """For images like `example`. Without a `kind`, scenes are symbolic if they can be."""
        shapes = {name: array.shape[1:] for name, array in _labelled(example.arrays).items()}
        distributed = all(name in shapes for name in DISTRIBUTIONS)
        detected = distributed or CLASS_IDS in shapes
        kind = kind or ("symbolic" if detected and vocabulary else "visual")
        if kind != "visual" and not detected:
            raise InputError(f"{source}: has no detections, so its scenes can only be visual")
        if kind != "visual" and not vocabulary:
            raise InputError(f"{source}: symbolic scenes need the vocabulary of its detections")
        if kind == "visual" and top_k:
            raise InputError(f"{source}: only symbolic scenes have a top-k form")
        if kind != "visual" and vocabulary and distributed:
            _check_columns(source, shapes, vocabulary)
        return cls(source.name, kind, shapes, vocabulary is not None, top_k, keep_source, names)

    def size(self, vocabulary: Vocabulary | None) -> int:
        """The length of a scene's vectors."""
        if self.kind == "visual" or not vocabulary:
            return self.shapes[FEATURES][0]
        return len(vocabulary.classes) + len(vocabulary.attributes)

    def convert(self, image: Regions, vocabulary: Vocabulary | None) -> Regions | Reject:
        """The boxes keep their order, and the numbers their precision."""
        arrays = dict(image.arrays) if CLASS_IDS in self.shapes else _labelled(image.arrays)
        count = len(arrays[BOXES])
        if not count:  # a line of text does not say how wide its empty arrays are
            arrays[FEATURES] = arrays[FEATURES].reshape(0, *self.shapes[FEATURES])
        shapes = {name: array.shape[1:] for name, array in arrays.items()}
        if shapes != self.shapes:
            detail = f"{shapes}, not {self.shapes}"
            return Reject(self.source, image.image_id, "arrays unlike the first image's", detail)
        if vocabulary and self.names and CLASS_IDS in arrays:
            arrays |= _by_name(arrays, self.names, vocabulary)
        if vocabulary and CLASS_IDS in arrays and (stray := _stray_id(arrays, vocabulary)):
            return Reject(self.source, image.image_id, "an id that the vocabulary lacks", stray)
        if self.kind == "visual" or not vocabulary:
            made = {VECTORS: arrays.pop(FEATURES)}
        elif CLASS_IDS in arrays:
            made = _from_detections(arrays, vocabulary)
        elif not _are_probabilities(arrays[CLASS_DISTRIBUTIONS]):
            return Reject(self.source, image.image_id, "class scores that are not probabilities")
        else:
            made = symbolic_arrays(_from_distributions(arrays, vocabulary), vocabulary, self.top_k)
        needed = (BOXES, *DETECTIONS) if vocabulary else (BOXES,)
        kept = {name: each for name, each in arrays.items() if self.keep_source or name in needed}
        scores = (arrays | made).get(CLASS_SCORES, np.ones(count, np.float32))
        return replace(image, arrays=kept | made | {SCORES: scores})


def _labelled(arrays: Arrays) -> Arrays:
    """Less detections whose ids are all -1, as an export of a store without labels has them."""
    blank = CLASS_IDS in arrays and (arrays[CLASS_IDS] == NO_LABEL).all()
    return {name: each for name, each in arrays.items() if not (blank and name in DETECTIONS)}


def _by_name(arrays: Arrays, names: PublishedLists, vocabulary: Vocabulary) -> Arrays:
    """The vocabulary's columns, in place of the source's own ids."""
    return {
        ids: np.array([column(vocabulary, listed[each][0]) for each in arrays[ids]], np.int64)
        for ids, listed, column in (
            (CLASS_IDS, names.classes, class_column),
            (ATTRIBUTE_IDS, names.attributes, attribute_column),
        )
    }


def _check_columns(
    source: Path, shapes: dict[str, tuple[int, ...]], vocabulary: Vocabulary
) -> None:
    """A file may lack the reserved columns that were added to the end of a published list."""
    for name, labels in zip(
        DISTRIBUTIONS, (vocabulary.classes, vocabulary.attributes), strict=True
    ):
        [width] = shapes[name]
        if width not in (labels.listed, len(labels)):
            raise InputError(
                f"{source}: its {name.replace('_', ' ')} have {width} columns, but the "
                f"vocabulary {vocabulary.digest} has {labels.listed} labels for them"
            )


def _stray_id(arrays: Arrays, vocabulary: Vocabulary) -> str | None:
    for name, labels in ((CLASS_IDS, vocabulary.classes), (ATTRIBUTE_IDS, vocabulary.attributes)):
        ids = arrays[name]
        if len(stray := ids[(ids < 0) | (ids >= len(labels))]):
            return f"{stray[0]} among the {name.replace('_', ' ')}, with {len(labels)} labels"
    return None


def _are_probabilities(scores: np.ndarray) -> bool:
    return bool(scores.min(initial=0) >= 0 and scores.max(initial=0) <= 1)


def _from_detections(arrays: Arrays, vocabulary: Vocabulary) -> Arrays:
    """One class and one attribute for each box are the top-k form with k = 1."""
    classes = len(vocabulary.classes)
    columns = [arrays[CLASS_IDS][:, None], classes + arrays[ATTRIBUTE_IDS][:, None]]
    values = [arrays[CLASS_SCORES][:, None], arrays[ATTRIBUTE_SCORES][:, None]]
    return sparse_form(columns, values, classes + len(vocabulary.attributes))


def _from_distributions(arrays: Arrays, vocabulary: Vocabulary) -> np.ndarray:
    scores, logits = arrays[CLASS_DISTRIBUTIONS], arrays[ATTRIBUTE_LOGITS].astype(np.float64)
    weights = np.exp(logits - logits.max(1, keepdims=True))
    classes = len(vocabulary.classes)
    vectors = np.zeros((len(scores), classes + len(vocabulary.attributes)), scores.dtype)
    vectors[:, : scores.shape[1]] = scores
    vectors[:, classes : classes + logits.shape[1]] = weights / weights.sum(1, keepdims=True)
    return vectors
