"""The names of the tables and files that stages hand to one another.

In ingest's tables, an image's record, graphs and questions share a shard name.
"""

from typing import get_args

from msgspec import Struct

from scenemill.schema.graph import GraphSource
from scenemill.schema.question import Split

IMAGES = "images"
MENDED = "mended"
EXAMPLES = "examples.json"
VOCABULARY = "vocabulary.json"
ONTOLOGY = "ontology.json"


class ImageRecord(Struct, frozen=True, gc=False):
    """A readable image, at its upright size. No model may train on one that is `held_out`."""

    image_id: str
    width: int
    height: int
    sha256: str
    held_out: bool


def graphs(source: GraphSource, held_out: bool = False) -> str:
    """A table of `SceneGraph`s. Those of held-out images lie apart, so that none slips in."""
    return f"{'held_out_graphs' if held_out else 'graphs'}/{source}"


OF_IMAGES = (IMAGES, *(graphs(s, held) for s in get_args(GraphSource) for held in (False, True)))
"""The tables that have a row for an image."""


def questions(split: Split) -> str:
    """A table of `Question`s after ingest, and of `ProgramQuestion`s after programs."""
    return f"questions/{split}"
