"""The ImageNet weights that a training starts from. Fetching them needs no torch."""

from pathlib import Path

from scenemill.featurize.hub import HubError, fetch_file
from scenemill.schema.errors import InputError
from scenemill.train.detector.settings import DetectorTraining

_FILE = "model.safetensors"


def fetch_weights(settings: DetectorTraining) -> Path | None:
    """The file of ImageNet weights that a training starts from, if any.

    One from the hub is downloaded into the hub's cache (HF_HOME), where offline nodes find it.
    """
    if file := settings.pretrained_file:
        if not file.is_file():
            raise InputError(f"detector.pretrained_file: {file}: no such file")
        return file
    if not (name := settings.pretrained):
        return None
    try:
        return fetch_file(name, _FILE)
    except HubError as error:
        raise InputError(
            f"detector.pretrained: could not get {name}/{_FILE} from the Hugging Face hub "
            f"({error}); check the name and the network, or fetch the file elsewhere and "
            "name it in detector.pretrained_file"
        ) from error
