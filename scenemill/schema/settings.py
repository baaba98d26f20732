"""The base of every group of settings."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from scenemill.schema.errors import InputError

_CAUSES = {  # where pydantic's words are Python's and not TOML's
    "extra_forbidden": "unknown key",
    "model_type": "expected a section",
    "tuple_type": "expected a list, in square brackets",
}


class Settings(BaseModel):
    """Frozen, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: object, origin: object) -> Self:
        """The settings, or an `InputError` that names `origin`, and each bad key with its cause."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = []
            for fault in error.errors():
                cause = _CAUSES.get(fault["type"], fault["msg"])
                key = ".".join(map(str, fault["loc"]))
                faults.append(f"{key}: " * bool(key) + cause.removeprefix("Value error, "))
            raise InputError(f"{origin}: {'; '.join(faults)}") from error


SPEED_ONLY = "speed only"
"""In `Annotated[int, SPEED_ONLY]`: the field cannot change a result, so fingerprints skip it."""
