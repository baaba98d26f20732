"""The world model: what an image holds, from which its pixels, graphs and answers all follow."""

import math
from dataclasses import dataclass
from itertools import permutations
from random import Random
from typing import NamedTuple

from scenemill.sources.sample import catalog
from scenemill.sources.sample.catalog import ABOVE, BELOW, LEFT, NEAR, RIGHT, Noun
from scenemill.sources.sample.settings import SampleSettings

IDS_PER_IMAGE = 100
BACKDROP_OBJECTS = 2
MOST_DESCRIBED = 6
DESCRIBED_IN_A_CROWD = 5
RARE_NAME_SHARE = 0.025
RARE_ATTRIBUTE_SHARE = 0.025
PLURAL_SHARE = 0.07
ECHO_SHARE = 0.1  # things that repeat an earlier kind or color, so that "the same" is often true

_SPLIT_CYCLE = 20
_HELD_OUT = {2: "val", 4: "testdev", 8: "test", 11: "testdev", 14: "val", 17: "testdev"}
_SIDES = {"large": 0.96, "small": 0.66}  # of a cell
_OBLONG = 0.72
_JITTER = 0.15  # of a cell, which keeps a wide margin between one column and the next


class Box(NamedTuple):
    """In pixels, as both data sets write it."""

    x: int
    y: int
    w: int
    h: int


@dataclass(slots=True, eq=False)
class Entity:
    """An object as the graphs list it."""

    object_id: int
    name: str
    box: Box
    attributes: list[str]


@dataclass(slots=True, eq=False)
class Thing(Entity):
    """An object drawn as a glyph, in one cell of a grid."""

    kind: Noun
    plural: bool
    look: dict[str, str]  # category -> attribute
    column: int
    row: int
    rare: bool  # it has a compound name, though it looks like any other of its kind


class Edge(NamedTuple):
    """Reads "subject name object"."""

    subject: Thing
    name: str
    object: Thing


@dataclass(slots=True)
class World:
    """One image. In a crowd, most things are clutter: no attributes, and edges only to clutter."""

    index: int
    split: str
    width: int
    height: int
    setting: dict[str, str]  # location, place and, outdoors, weather
    backdrop: tuple[Entity, Entity]  # the sky or a wall, then the place
    described: list[Thing]
    clutter: list[Thing]
    edges: list[Edge]

    @property
    def annotated(self) -> bool:
        """Whether the image has a scene graph, and is in Visual Genome."""
        return self.split in ("train", "val")

    @property
    def image_id(self) -> str:
        return str(self.index + 1) if self.annotated else f"n{self.index + 100_000}"

    @property
    def entities(self) -> list[Entity]:
        return [*self.described, *self.clutter, *self.backdrop]


def make_world(index: int, settings: SampleSettings, rng: Random) -> World:
    """Lays out image number `index`."""
    mean = settings.objects - BACKDROP_OBJECTS
    spread = mean // 3 + 0.5  # by default, 3 to 6 things
    count = round(rng.uniform(mean - spread - 0.5, mean + spread + 0.5))
    cells = math.ceil(mean + spread)
    rows = math.ceil(math.sqrt(cells / 1.5))
    columns = math.ceil(cells / rows)
    width = settings.size * rng.randint(10, 16) // 16
    height = width * 3 // 4
    if rng.random() < 0.2:
        width, height, columns, rows = height, width, rows, columns

    things: list[Thing] = []
    described = count if count <= MOST_DESCRIBED else DESCRIBED_IN_A_CROWD
    first_id = (index + 1) * IDS_PER_IMAGE
    for number, cell in enumerate(rng.sample(range(columns * rows), count)):
        row, column = divmod(cell, columns)
        kind, look = _pick_look(things[:described], number < described, rng)
        plural, rare = rng.random() < PLURAL_SHARE, rng.random() < RARE_NAME_SHARE
        name = kind.plural if plural else kind.singular
        if rare:
            name = f"{catalog.RARE_MODIFIERS.draw(rng)} {name}"
        attributes = _list_attributes(look, rng) if number < described else []
        box = _place(look, column, row, width / columns, height / rows, rng)
        things.append(
            Thing(first_id + number, name, box, attributes, kind, plural, look, column, row, rare)
        )

    setting = _pick_setting(rng)
    backdrop = _backdrop(setting, first_id + count, width, height, rng)
    front, clutter = things[:described], things[described:]
    pairs = [*permutations(front, 2), *zip(clutter, clutter[1:] + clutter[:1], strict=True)]
    edges = [Edge(one, name, other) for one, other in pairs for name in _relations(one, other)]
    split = _HELD_OUT.get(index % _SPLIT_CYCLE, "train")
    return World(index, split, width, height, setting, backdrop, front, clutter, edges)


def _relations(subject: Thing, other: Thing) -> list[str]:
    """A direction, then "near" if their cells touch. Above and below hold within a column."""
    across, down = other.column - subject.column, other.row - subject.row
    name = (LEFT if across > 0 else RIGHT) if across else (ABOVE if down > 0 else BELOW)
    return [name, NEAR] if abs(across) <= 1 and abs(down) <= 1 else [name]


def _pick_look(earlier: list[Thing], described: bool, rng: Random) -> tuple[Noun, dict[str, str]]:
    kind = catalog.KINDS.draw(rng)
    look = {category: rng.choice(values) for category, values in catalog.ATTRIBUTES.items()}
    if not described:
        # Clutter of a described kind would make "the cat" ambiguous.
        while any(thing.kind is kind for thing in earlier):
            kind = catalog.KINDS.draw(rng)
    elif earlier:
        if rng.random() < ECHO_SHARE:
            kind = rng.choice(earlier).kind
        if rng.random() < ECHO_SHARE:
            look["color"] = rng.choice(earlier).look["color"]
    return kind, look


def _list_attributes(look: dict[str, str], rng: Random) -> list[str]:
    attributes = list(look.values())
    if rng.random() < RARE_ATTRIBUTE_SHARE:
        attributes.append(catalog.RARE_ATTRIBUTES.draw(rng))
    rng.shuffle(attributes)
    return attributes


def _place(
    look: dict[str, str], column: int, row: int, cell_width: float, cell_height: float, rng: Random
) -> Box:
    w = h = int(min(cell_width, cell_height) * _SIDES[look["size"]])
    if look["shape"] == "rectangular":
        w, h = (w, round(h * _OBLONG)) if rng.random() < 0.5 else (round(w * _OBLONG), h)

    def start(position: int, cell: float, extent: int) -> int:
        slack = min((cell - extent) / 2, cell * _JITTER)
        return int((position + 0.5) * cell - extent / 2 + rng.uniform(-slack, slack))

    return Box(start(column, cell_width, w), start(row, cell_height, h), w, h)


def _pick_setting(rng: Random) -> dict[str, str]:
    location = rng.choice(list(catalog.PLACES))
    setting = {"location": location, "place": rng.choice(catalog.PLACES[location])}
    if location == "outdoors":
        setting["weather"] = rng.choice(catalog.WEATHERS)
    return setting


def _backdrop(
    setting: dict[str, str], first_id: int, width: int, height: int, rng: Random
) -> tuple[Entity, Entity]:
    horizon = int(height * rng.uniform(0.42, 0.58))
    name, attributes = ("sky", [setting["weather"]]) if "weather" in setting else ("wall", [])
    return (
        Entity(first_id, name, Box(0, 0, width, horizon), attributes),
        Entity(first_id + 1, setting["place"], Box(0, horizon, width, height - horizon), []),
    )
