"""Where an image lies, and the size at which a detector takes it."""

from typing import Literal, NamedTuple

from msgspec import Struct

IdScheme = Literal["stem", "path"]
"""Whether an image's id is its file's name or its relative path, either without the suffix."""


def same_shape(size: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether an image of one width and height can be a resized copy of one of the other."""
    if not (shortest := min(*size, *other)):
        return size == other
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) <= 0.02 + 1 / shortest


class ImageFile(Struct, frozen=True):
    """A file at `path`, or the `member` of the archive at `path`."""

    image_id: str
    path: str
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path


class SourceImage(Struct, frozen=True, gc=False):
    """What a scene, or a reject, was made from."""

    image_id: str
    sha256: str
    boxes: str = ""  # a hash of the boxes that were given for it
    trained_on: bool = False  # the detector trained on it, under this id or another


class Scaling(NamedTuple):
    """Images are scaled to `shorter_side`, or to less if they would pass `longer_side`."""

    shorter_side: int
    longer_side: int
    multiple: int = 32  # a batch's sides are padded to a multiple of this
    square: bool = False  # stretch both sides to `shorter_side`

    def size(self, width: int, height: int) -> tuple[int, int]:
        """The scaled width and height."""
        if self.square:
            return self.shorter_side, self.shorter_side
        scale = min(self.shorter_side / min(width, height), self.longer_side / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))
