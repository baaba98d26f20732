"""The decoder's actions, and the slots that they fill. All of it follows from SIGNATURES.

A program is written in pre-order. A node is an action that gives its `Shape`, which opens a slot
for each concept, one for the attribute and one for each input. The next action fills the first
open slot, so a new node's edge leads to that slot's owner. SHARE fills a slot with an earlier node
instead, which so gets its second parent.
"""

from collections.abc import Iterator
from itertools import product
from typing import Literal, NamedTuple

from scenemill.schema.program import NAME, SIGNATURES, Kind, Node, Operation

MAX_SPAN = 4
"""The most words that one COPY takes."""

LabelKind = Literal["attribute", "concept"]
SlotKind = Kind | LabelKind | Literal["answer", "end"]


class Shape(NamedTuple):
    """A node without its labels and inputs."""

    operation: Operation
    concepts: int
    negated: bool

    @classmethod
    def of(cls, node: Node) -> "Shape":
        """The shape of a node."""
        return cls(node.operation, len(node.concepts), node.negated)

    @property
    def opens(self) -> tuple[SlotKind, ...]:
        """The kinds of its slots, in the order in which they are filled."""
        signature = SIGNATURES[self.operation]
        labels: list[SlotKind] = ["concept"] * self.concepts
        if signature.attribute != "never":
            labels.append("attribute")  # after the concepts, as it often follows from them
        return (*labels, *signature.inputs)


class Slot(NamedTuple):
    """A place to be filled: the `place`th that its `owner` opens."""

    kind: SlotKind
    owner: Shape | None = None
    place: int = 0


def _shapes() -> Iterator[Shape]:
    for operation, signature in SIGNATURES.items():
        negations = [False, True] if signature.negatable else [False]
        for choice in product(signature.concepts, negations):
            yield Shape(operation, *choice)


SHAPES = tuple(_shapes())
SHAPE_ACTIONS = {shape: action for action, shape in enumerate(SHAPES)}
# The actions are the shapes, then these, then one for each label that can be generated.
SHARE, COPY, END, FIRST_LABEL = range(len(SHAPES), len(SHAPES) + 4)

END_SLOT, ANSWER_SLOT = 0, 1
SLOTS = (
    Slot("end"),
    Slot("answer"),
    *(Slot(kind, shape, place) for shape in SHAPES for place, kind in enumerate(shape.opens)),
)
OPENED = tuple(
    tuple(number for number, slot in enumerate(SLOTS) if slot.owner == shape) for shape in SHAPES
)
"""The numbers of the slots that each shape opens."""


def span_number(start: int, length: int) -> int:
    """A run of a question's words as one number."""
    return start * MAX_SPAN + length - 1


def span_bounds(number: int) -> tuple[int, int]:
    """The first word of a span, and the one after its last."""
    start, extra = divmod(number, MAX_SPAN)
    return start, start + extra + 1


def takes_names(operation: Operation, attribute: str) -> bool:
    """Whether the concepts of such a node are names of objects."""
    return operation == Operation.SELECT or attribute == NAME
