"""Scene graphs. Labels are tidy (lower case, single spaces) but not yet lemmas."""

from typing import Literal

from msgspec import Struct

GraphSource = Literal["gqa", "visual-genome", "coco"]
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in the pixels of the upright image."""


class SceneObject(Struct, gc=False):
    """One annotated object. `object_id` is the source's own."""

    object_id: str
    name: str
    box: Box
    attributes: list[str]


class Relation(Struct, gc=False):
    """An edge between two positions in the graph's list of objects."""

    subject: int
    name: str
    object: int


class SceneGraph(Struct, gc=False):
    """An image's annotation. Only GQA gives `location` and `weather`, and only for some images."""

    image_id: str
    width: int
    height: int
    objects: list[SceneObject]
    relations: list[Relation]
    location: str = ""
    weather: str = ""
