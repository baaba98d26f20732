"""From a program to the actions that write it, and back."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from scenemill.parse.seq2graph.grammar import (
    ANSWER_SLOT,
    COPY,
    FIRST_LABEL,
    OPENED,
    SHAPE_ACTIONS,
    SHAPES,
    SHARE,
    SLOTS,
    Shape,
    span_bounds,
    takes_names,
)
from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.parse.seq2graph.words import Words
from scenemill.schema.program import SIGNATURES, Node, sides_share_objects


class Filling(NamedTuple):
    """What goes into a slot: a shape or SHARE as its action, or a label of `node` as its text."""

    slot: int
    value: int | str
    node: Node

    @property
    def is_concept(self) -> bool:
        """Whether the value is a concept."""
        return SLOTS[self.slot].kind == "concept"


def fillings(node: Node, slot: int = ANSWER_SLOT, shares: bool = False) -> Iterator[Filling]:
    """A tree in the order in which the decoder writes it."""
    action = SHAPE_ACTIONS[Shape.of(node)]
    yield Filling(slot, action, node)
    slots = iter(OPENED[action])
    for concept in node.concepts:
        yield Filling(next(slots), concept, node)
    if SIGNATURES[node.operation].attribute != "never":
        yield Filling(next(slots), node.attribute, node)
    if shares:
        yield Filling(next(slots), SHARE, node)
        return
    for place, child in enumerate(node.inputs):
        yield from fillings(child, next(slots), place == 1 and sides_share_objects(node))


def to_node(actions: Iterator[tuple[int, int]], words: Words, lexicon: Lexicon) -> Node:
    """The tree of (action, span) pairs. Only COPY reads its span."""

    def label(action: int, span: int, is_name: bool = False) -> str:
        if action == COPY:
            return lexicon.read(words[slice(*span_bounds(span))], is_name)
        return lexicon.labels[action - FIRST_LABEL][1]

    def node(earlier: Node | None) -> Node:
        action, _ = next(actions)
        if action == SHARE:
            assert earlier is not None
            return earlier.inputs[0]
        operation, count, negated = SHAPES[action]
        written = list(islice(actions, count))
        attribute = "" if SIGNATURES[operation].attribute == "never" else label(*next(actions))
        concepts = tuple([label(*pair, takes_names(operation, attribute)) for pair in written])
        inputs: list[Node] = []
        for _ in SIGNATURES[operation].inputs:
            inputs.append(node(inputs[0] if inputs else earlier))
        return Node(operation, attribute, concepts, negated, tuple(inputs))

    return node(None)
