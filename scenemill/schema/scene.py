"""Scene vectors: what a reasoner knows of an image."""

from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Literal

import numpy as np

from scenemill.display.tables import html_table
from scenemill.schema.image import SourceImage
from scenemill.schema.regions import Arrays

if TYPE_CHECKING:
    from PIL.Image import Image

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
    source: SourceImage | None = None  # Beam transforms pass it on, for `WriteScenes`

    def draw(self, image: "str | PathLike[str] | Image", max_boxes: int = 12) -> "Image":
        """Returns a copy of the image, a file or a PIL image, with the best boxes and labels."""
        from scenemill.display.picture import draw_boxes

        rows = (-self.scores).argsort(stable=True)[:max_boxes].tolist()
        texts = [f"{self._label(row)} {self.scores[row]:.2f}" for row in rows]
        return draw_boxes(image, self.width, self.height, self.boxes[rows].tolist(), texts)

    def _label(self, row: int) -> str:
        return f"{self.attributes[row]} {self.labels[row]}".strip() if self.labels else f"box {row}"

    def _repr_html_(self) -> str:
        title = f"Scene {self.image_id}: {self.width} x {self.height}, {len(self.boxes)} boxes"
        rows = [
            (self._label(row), f"{self.scores[row]:.2f}", [round(x) for x in box])
            for row, box in enumerate(self.boxes.tolist())
        ]
        return html_table(title, ("label", "score", "corners"), rows)
