"""What a folder of shards holds besides examples: their concepts, and which scenes they mean."""

import hashlib
from pathlib import Path

import msgspec
from msgspec.structs import replace

from scenemill.io.files import read_json, write_json
from scenemill.schema.errors import InputError
from scenemill.store.dataset import Dataset
from scenemill.store.examples import CONCEPT_TABLE, examples_table
from scenemill.store.provenance import require_layout
from scenemill.store.scenes import SceneStore
from scenemill.train.reasoner.concepts.table import ConceptTable

_JOINED_TO = "joined_to.json"


def record_join(folder: Path, store: SceneStore) -> None:
    """Examples name their scenes by row, which means nothing in a store of other images."""
    write_json(folder / _JOINED_TO, _order_digest(store))


def read_concept_table(shards: Dataset, store: SceneStore) -> ConceptTable:
    """Refuses scenes of other images, or whose columns follow another vocabulary."""
    folder, files = shards.folder, shards.manifest.files
    if not shards.paths(examples_table("train")):
        raise InputError(f"{folder}: not the output of the shards stage")
    table = read_json(folder / CONCEPT_TABLE, ConceptTable)
    wanted = replace(store.layout, vocabulary=table.vocabulary)
    require_layout(store.layout, store.folder, wanted, str(folder / CONCEPT_TABLE))
    if _JOINED_TO in files and read_json(folder / _JOINED_TO, str) != _order_digest(store):
        raise InputError(f"{store.folder}: its images are not those that {folder} was joined to")
    return table


def _order_digest(store: SceneStore) -> str:
    return hashlib.sha256(msgspec.json.encode(list(store))).hexdigest()
