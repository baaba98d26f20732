"""A detector for one vocabulary, from the weights of a detector for another."""

import torch
from torch import Tensor

from scenemill.featurize.detector.folder import TrainedDetector
from scenemill.featurize.detector.modeling.folding import fold_while_training, freeze_norms
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.modeling.weights import build_detector, load_detector
from scenemill.featurize.detector.settings import Architecture
from scenemill.featurize.ready.bottom_up.weights import load_bottom_up
from scenemill.schema.labels import tidy
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary
from scenemill.train.detector.start import Start

_BY_CLASS = ("classifier.", "regressor.", "attribute_head.embedding.")
_BY_ATTRIBUTE = ("attribute_head.output.",)


def tuned_detector(start: Start, architecture: Architecture, vocabulary: Vocabulary) -> Detector:
    """All of the start's weights, with its heads' rows moved to the labels that both have.

    A new label's rows begin as the mean of the old ones. Norms and the early parts are frozen.
    """
    if isinstance(start, TrainedDetector):
        state = load_detector(start.folder).state_dict()
    else:
        state = load_bottom_up(start.weights, architecture, start.vocabulary).state_dict()
    classes = shared_rows(start.vocabulary.classes, vocabulary.classes)
    classes[vocabulary.classes.columns[NULL]] = start.vocabulary.classes.columns[NULL]
    attributes = shared_rows(start.vocabulary.attributes, vocabulary.attributes)
    for name, old in state.items():
        if name.startswith(_BY_CLASS):
            state[name] = _moved(old, start.vocabulary.classes, classes, len(vocabulary.classes))
        elif name.startswith(_BY_ATTRIBUTE):
            labels = start.vocabulary.attributes
            state[name] = _moved(old, labels, attributes, len(vocabulary.attributes))
    detector = freeze_norms(build_detector(architecture, vocabulary))
    detector.load_state_dict(state)
    for part in detector.trunk.early_parts():
        part.requires_grad_(False)
    return fold_while_training(detector)


def shared_rows(old: Labels, new: Labels) -> dict[int, int]:
    """For each new label that the old ones have, by any spelling, its old column."""
    found = {
        column: old.columns.get(name, old.columns.get(tidy(name)))
        for column, name in enumerate(new.names)
        if name not in (NULL, UNKNOWN)
    }
    return {column: row for column, row in found.items() if row is not None}


def _moved(old: Tensor, labels: Labels, rows: dict[int, int], count: int) -> Tensor:
    named = [row for row, name in enumerate(labels.names) if name not in (NULL, UNKNOWN)]
    mean = old[named].mean(0) if named else torch.zeros_like(old[0])
    new = mean.expand(count, *mean.shape).clone()
    new[list(rows)] = old[list(rows.values())]
    return new
