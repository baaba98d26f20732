"""Where an image lies, and the size at which a detector takes it."""

from typing import NamedTuple

from msgspec import Struct


class ImageFile(Struct, frozen=True):
    """A file at `path`, or the `member` of the zip at `path`."""

    image_id: str
    path: str
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path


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
