"""The size of the parser's network."""

from pydantic import Field

from scenemill.schema.settings import Settings


class Architecture(Settings):
    """Saved with the weights, so that a trained parser needs no recipe."""

    width: int = Field(256, ge=8, le=4096, multiple_of=2)
    encoder_layers: int = Field(2, ge=1, le=8)
    dropout: float = Field(0.1, ge=0, lt=1)
