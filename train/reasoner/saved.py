"""A trained reasoner's folder, which needs nothing outside it."""

from pathlib import Path
from typing import Any

import torch
from msgspec import Struct
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from scenemill.schema.errors import InputError
from scenemill.store.examples import CONCEPT_TABLE
from scenemill.store.files import read_json, replacing, write_json
from scenemill.store.scenes import SceneLayout
from scenemill.train.cco.model import Cco
from scenemill.train.checkpoint import History, copy_weights
from scenemill.train.reasoner.concepts import ConceptTable
from scenemill.train.reasoner.settings import ReasonerSettings

DESCRIPTION = "reasoner.json"
WEIGHTS = "reasoner.safetensors"
HISTORY = "history.json"


class _Description(Struct):
    scenes: SceneLayout
    settings: dict[str, Any]


def save_reasoner(folder: Path, model: Cco, history: History) -> None:
    """Leaves out the settings that belong to one machine, such as the path of word vectors."""
    settings = model.settings.model_dump(exclude={"word_vectors", "resident_gigabytes"})
    with replacing(folder / WEIGHTS) as temporary:
        temporary.write_bytes(save(copy_weights(model)))
    write_json(folder / CONCEPT_TABLE, model.table, indent=0)
    write_json(folder / HISTORY, history, indent=0)
    write_json(folder / DESCRIPTION, _Description(model.layout, settings))


def load_reasoner(folder: Path, device: torch.device) -> Cco:
    """The model, ready to answer."""
    for name in (DESCRIPTION, CONCEPT_TABLE, WEIGHTS):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: no {name}, so this is not a trained reasoner")
    description = read_json(folder / DESCRIPTION, _Description)
    try:
        settings = ReasonerSettings(**description.settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{folder / DESCRIPTION}: {fault['loc'][0]}: {fault['msg']}") from error
    model = Cco(read_json(folder / CONCEPT_TABLE, ConceptTable), settings, description.scenes)
    try:
        model.load_state_dict(load_file(folder / WEIGHTS))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"{folder / WEIGHTS}: damaged, or the weights of another model") from error
    return model.to(device).eval()
