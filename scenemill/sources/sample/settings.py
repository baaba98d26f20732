"""The settings of a sample."""

from pydantic import Field

from scenemill.schema.settings import Settings


class SampleSettings(Settings):
    """Together they fix every byte of the sample. The defaults suit a demo on a CPU."""

    images: int = Field(ge=20, le=1_000_000)  # twenty put an image in every split
    seed: int = Field(default=0, ge=0)
    objects: float = Field(default=6.5, ge=6.5, le=60)  # mean an image; two are the backdrop
    questions: int = Field(default=14, ge=1, le=50)  # an image
    size: int = Field(default=256, ge=128, le=1280)  # longer side of the largest images, in pixels
