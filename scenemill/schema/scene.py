"""Scene vectors: what a reasoner knows of an image."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

SceneKind = Literal["symbolic", "visual", "gold"]


@dataclass(frozen=True)
class Scene:
    """The n boxes of one image, best first.

    A symbolic vector is the class distribution followed by the attribute distribution, in the
    vocabulary's column order. A gold vector is the same, multi-hot. A visual vector is the pooled
    region feature.
    """

    image_id: str
    width: int
    height: int
    boxes: np.ndarray  # (n, 4) float32 corners, in the pixels of the upright original
    scores: np.ndarray  # (n,) float32
    vectors: np.ndarray  # (n, size)
    # (m, 3) int32: the subject's box, the relation's column, the object's box
    relations: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int32))
