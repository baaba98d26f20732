"""A trained reasoner's folder."""

from pathlib import Path
from typing import Any

import torch
from msgspec import Struct
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from scenemill.featurize.vocabulary.word_vectors import source_checksum
from scenemill.io.files import read_json, write_json
from scenemill.io.paths import local
from scenemill.schema.errors import InputError
from scenemill.store.examples import CONCEPT_TABLE
from scenemill.store.provenance import SceneLayout
from scenemill.store.weights import require_whole, write_weights
from scenemill.train.checkpoint import History, Weights, copy_weights
from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.models import Model, build_model
from scenemill.train.reasoner.settings import ReasonerSettings

DESCRIPTION = "reasoner.json"
WEIGHTS = "reasoner.safetensors"
HISTORY = "history.json"


class _Description(Struct):
    scenes: SceneLayout
    settings: dict[str, Any]
    word_vectors: str = ""  # the checksum of their source; format 1 has none


def save_reasoner(folder: Path, model: Model, history: History) -> None:
    """The source of word vectors is named, for concepts that training never saw."""
    settings = model.settings.model_dump(mode="json", exclude={"resident_gigabytes"})
    vectors = source_checksum(model.settings.word_vectors)
    save_weights(folder / WEIGHTS, model)
    write_json(folder / CONCEPT_TABLE, model.table, indent=0)
    write_json(folder / HISTORY, history, indent=0)
    write_json(folder / DESCRIPTION, _Description(model.layout, settings, vectors))


def save_weights(path: Path, model: Model) -> None:
    """As safetensors."""
    write_weights(path, save(copy_weights(model)))


def load_reasoner(folder: Path, device: torch.device) -> Model:
    """The model, ready to answer."""
    for name in (DESCRIPTION, CONCEPT_TABLE, WEIGHTS):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: no {name}, so this is not a trained reasoner")
    description = read_json(folder / DESCRIPTION, _Description)
    settings = ReasonerSettings.checked(description.settings, folder / DESCRIPTION)
    table = read_json(folder / CONCEPT_TABLE, ConceptTable)
    foreign = InputError(f"{folder / WEIGHTS}: damaged, or the weights of another model")
    try:
        weights = load_file(local(folder / WEIGHTS))
    except SafetensorError as error:
        raise foreign from error
    if not _of_these_sizes(weights, table, settings, description.scenes):
        raise foreign
    model = build_model(table, settings, description.scenes)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise foreign from error
    require_whole(folder / WEIGHTS, DESCRIPTION, CONCEPT_TABLE)
    return model.to(device).eval()


def word_vector_checksum(folder: Path) -> str:
    """That of the word vectors that the reasoner started from; empty if it is not recorded."""
    return read_json(folder / DESCRIPTION, _Description).word_vectors


def _of_these_sizes(
    weights: Weights, table: ConceptTable, settings: ReasonerSettings, layout: SceneLayout
) -> bool:
    """Asked before a model is built, so that no declared size takes more memory than the file."""
    shapes = {
        "concepts.vectors": (len(table.concepts), settings.embedding_size),
        "objects.labels": (settings.embedding_size, layout.size),
    }
    return all(name in weights and weights[name].shape == shapes[name] for name in shapes)
