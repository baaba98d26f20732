"""A trained detector is one self-contained folder. These parts of it are read without torch."""

from pathlib import Path

from pydantic import ValidationError

from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.errors import InputError
from scenemill.store.files import read_json
from scenemill.store.tables import VOCABULARY

WEIGHTS = "weights.safetensors"
SETTINGS = "settings.json"
TRAINED_IMAGES = "trained_images.json"
HISTORY = "history.json"


def trained_images(folder: Path) -> set[str]:
    """The ids of the images that the detector trained on. No score may rest on them."""
    _check(folder)
    return read_json(folder / TRAINED_IMAGES, set[str])


def read_architecture(folder: Path) -> Architecture:
    """The part of the training's settings that it takes to rebuild the model."""
    _check(folder)
    try:
        return Architecture.model_validate(read_json(folder / SETTINGS, dict).get("architecture"))
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, ("architecture", *fault["loc"])))
        raise InputError(f"{folder / SETTINGS}: {key}: {fault['msg']}") from error


def _check(folder: Path) -> None:
    for name in (WEIGHTS, SETTINGS, VOCABULARY, TRAINED_IMAGES):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: no {name}, so this is not a trained detector")
