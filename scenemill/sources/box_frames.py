"""Maps annotated boxes onto an image file, which may be turned or a resized copy."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from scenemill.schema.graph import Box
from scenemill.schema.image import same_shape
from scenemill.sources.images import Header

OTHER_SHAPE = "boxes drawn on an image of another shape"
_FITTING_SHARE = 0.8  # annotators do draw past the edge


class BoxFrame(NamedTuple):
    """From the pixels that boxes were drawn in to those of the upright image."""

    width: int
    height: int
    orientation: int = 1  # the EXIF orientation that the boxes have yet to follow
    x_scale: float = 1
    y_scale: float = 1

    @classmethod
    def of(cls, declared: tuple[int, int], header: Header) -> Self | None:
        """For boxes drawn at the `declared` size; None if the image is no copy of that one.

        They were drawn on the pixels as they are stored, unless only the upright size fits.
        """
        width, height, orientation = header
        turned = declared[::-1] if orientation >= 5 else declared
        for size, turn in ((turned, orientation), (declared, 1)):
            if same_shape(size, (width, height)):
                return cls(width, height, turn, width / size[0], height / size[1])
        return None

    @property
    def scales(self) -> bool:
        """Whether the image is a resized copy."""
        return (self.x_scale, self.y_scale) != (1, 1)

    def place(self, box: Box) -> Box:
        """A box's corners in the upright image."""
        left, top, right, bottom = box
        if self.orientation >= 5:
            left, top, right, bottom = top, left, bottom, right
        left, right = left * self.x_scale, right * self.x_scale
        top, bottom = top * self.y_scale, bottom * self.y_scale
        if self.orientation in (2, 3, 6, 7):
            left, right = self.width - right, self.width - left
        if self.orientation in (3, 4, 7, 8):
            top, bottom = self.height - bottom, self.height - top
        return left, top, right, bottom


def fit_within(corners: Sequence[tuple[float, float]], size: tuple[int, int]) -> bool:
    """Whether nearly all boxes, given by their far corners, lie in an image of this size."""
    inside = sum(x <= 1.02 * size[0] and y <= 1.02 * size[1] for x, y in corners)
    return inside >= _FITTING_SHARE * len(corners)
