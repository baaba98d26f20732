"""A path as a field of settings."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from scenemill.io.paths import as_path, is_path


def _validate(value: object) -> Path:
    if not (isinstance(value, str | os.PathLike) or is_path(value)):
        raise ValueError("expected a path, in quotes")
    return as_path(str(value))


PathField = Annotated[Path, PlainValidator(_validate), PlainSerializer(str, when_used="json")]
"""Local or a URL. It is taken from the recipe's folder, and fingerprinted by its content."""
