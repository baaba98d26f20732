"""Scene vectors: what a reasoner knows of an image."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from scenemill.schema.regions import Arrays

SceneKind = Literal["symbolic", "visual", "gold"]


@dataclass(frozen=True)
class Scene:
    """The n boxes of one image, best first.

    A symbolic vector is the class distribution followed by the attribute distribution, in the
    vocabulary's column order. A gold vector is the same, multi-hot. A visual vector is the pooled
    region feature.

    `labels` and `attributes` name each box's likeliest class and attribute. They are empty, and
    `features` is None, where the scene's source had none or did not keep them.
    """

    image_id: str
    width: int
    height: int
    boxes: np.ndarray  # (n, 4) float32 corners, in the pixels of the upright original
    scores: np.ndarray  # (n,) float32
    vectors: np.ndarray  # (n, size)
    # (m, 3) int32: the subject's box, the relation's column, the object's box
    relations: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int32))
    features: np.ndarray | None = None  # (n, feature size); in a visual scene, the vectors
    labels: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    # The same labels' columns and probabilities, under the names in `regions.DETECTIONS`.
    likeliest: Arrays = field(default_factory=dict)
