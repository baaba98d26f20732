"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen, and an unknown key is an error.

    A `Path` field is taken from the recipe's folder, and is fingerprinted by its content.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


SPEED_ONLY = "speed only"
"""In `Annotated[int, SPEED_ONLY]`: the field cannot change a result, so fingerprints skip it."""
