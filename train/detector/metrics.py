"""mAP at IoU 0.5 as COCO computes it, and the mean rank of the true attributes."""

from collections import Counter, defaultdict

import numpy as np
import torch

from scenemill.featurize.annotations import PADDING, Annotation
from scenemill.featurize.detector.inference.extractor import Detected
from scenemill.featurize.detector.ops.boxes import iou
from scenemill.schema.vocabulary import UNKNOWN, Vocabulary

IOU_THRESHOLD = 0.5
_RECALLS = np.linspace(0, 1, 101)


class DetectionMetrics:
    """Fed one image at a time. UNKNOWN counts neither as a class nor as an attribute."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.images = 0
        self.objects: Counter[int] = Counter()  # by class
        self.attribute_ranks: list[int] = []  # 1 is best
        self._outcomes: dict[int, list[tuple[float, bool]]] = defaultdict(list)

    def add(self, detected: Detected, truth: Annotation) -> None:
        """Scores an image's symbolic scene against its annotation, which has objects."""
        scene, classes = detected
        overlaps = iou(torch.tensor(scene.boxes)[:, None], torch.tensor(truth.boxes)).numpy()
        self.images += 1
        self.objects.update(truth.classes.tolist())
        del self.objects[self.vocabulary.classes.columns[UNKNOWN]]
        self._match(overlaps * (classes[:, None] == truth.classes), classes, scene.scores)
        self._rank(overlaps, scene.vectors[:, len(self.vocabulary.classes) :], truth.attributes)

    def average_precisions(self) -> dict[int, float]:
        """In percent, for each class that has an object."""
        return {
            column: 100 * _average_precision(self._outcomes[column], count)
            for column, count in sorted(self.objects.items())
        }

    def figures(self) -> dict[str, float]:
        """Those that the images so far define. The weighted mAP weighs a class by its objects."""
        figures = {}
        if precisions := self.average_precisions():
            values, counts = list(precisions.values()), [self.objects[key] for key in precisions]
            figures["mAP"] = float(np.mean(values))
            figures["weighted mAP"] = float(np.average(values, weights=counts))
        if self.attribute_ranks:
            figures["attribute rank"] = float(np.mean(self.attribute_ranks))
        return figures

    def _match(self, overlaps: np.ndarray, classes: np.ndarray, scores: np.ndarray) -> None:
        """Best first, each detection takes the free object of its class that it overlaps most."""
        for row, column, score in zip(overlaps, classes.tolist(), scores.tolist(), strict=True):
            nearest = len(row) - 1 - row[::-1].argmax()  # of equals the last, as in COCO
            if hit := bool(row[nearest] >= IOU_THRESHOLD):
                overlaps[:, nearest] = 0
            self._outcomes[column].append((score, hit))

    def _rank(self, overlaps: np.ndarray, distributions: np.ndarray, truth: np.ndarray) -> None:
        found = overlaps.max(1) > IOU_THRESHOLD
        distributions, wanted = distributions[found], truth[overlaps[found].argmax(1)]
        unknown = self.vocabulary.attributes.columns[UNKNOWN]
        rows, places = np.nonzero((wanted != PADDING) & (wanted != unknown))
        own = distributions[rows, wanted[rows, places]]
        # A tie counts against the detector, so that a flat distribution does not rank first.
        self.attribute_ranks += (distributions[rows] >= own[:, None]).sum(1).tolist()


def _average_precision(outcomes: list[tuple[float, bool]], objects: int) -> float:
    hits = np.cumsum([hit for _, hit in sorted(outcomes, key=lambda outcome: -outcome[0])])
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[np.searchsorted(hits / objects, _RECALLS)].mean())
