"""Where an image lies."""

from msgspec import Struct


class ImageFile(Struct, frozen=True):
    """A file at `path`, or the `member` of the zip at `path`."""

    image_id: str
    path: str
    member: str = ""

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else self.path
