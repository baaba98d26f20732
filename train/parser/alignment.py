"""Finds a program's concepts among the words of its question."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from scenemill.parse.seq2graph.grammar import MAX_SPAN, span_number
from scenemill.parse.seq2graph.words import MAX_WORDS, Words, split_words, stems
from scenemill.schema.program import SCENE, SIGNATURES, Node

_PREFIX = 4


def in_mention_order(node: Node, question: Words) -> Node:
    """Puts options and commutative inputs in the order of the question, given as stems.

    Their canonical order is alphabetical, which a network learns badly.
    """
    concepts, inputs = node.concepts, tuple([in_mention_order(n, question) for n in node.inputs])
    if len(concepts) == 2 and _second_comes_first(concepts[:1], concepts[1:], question):
        concepts = concepts[::-1]
    if SIGNATURES[node.operation].commutes and _second_comes_first(
        _concepts(inputs[0]), _concepts(inputs[1]), question
    ):
        inputs = inputs[::-1]
    return Node(node.operation, node.attribute, concepts, node.negated, inputs)


def find_spans(concepts: list[str], question: Words) -> list[int | None]:
    """Where each concept stands in a question that is given as stems; None if it does not.

    Longer concepts choose first and each prefers free words, so that `table` is not found inside
    `coffee table`, and two men are two spans.
    """
    spans: list[int | None] = [None] * len(concepts)
    taken: set[int] = set()
    wanted = [_stems(concept) for concept in concepts]
    for index in sorted(range(len(concepts)), key=lambda index: -len(wanted[index])):
        length = len(wanted[index])
        if concepts[index] == SCENE or not 0 < length <= MAX_SPAN:
            continue
        starts = [
            start
            for start, word in enumerate(question)
            if word == wanted[index][0] and question[start : start + length] == wanted[index]
        ]
        if starts:
            start = min(starts, key=taken.__contains__)
            taken.update(range(start, start + length))
            spans[index] = span_number(start, length)
    return spans


def _second_comes_first(first: Iterable[str], second: Iterable[str], question: Words) -> bool:
    """Goes by the words that only one side has. Their beginnings do: motorbike, motorcycle."""
    ours, theirs = (
        {word[:_PREFIX] for concept in side for word in _stems(concept)} for side in (first, second)
    )
    return _first_place(theirs - ours, question) < _first_place(ours - theirs, question)


def _first_place(prefixes: set[str], question: Words) -> int:
    places = (place for place, word in enumerate(question) if word[:_PREFIX] in prefixes)
    return next(places, MAX_WORDS)


def _concepts(node: Node) -> Iterator[str]:
    yield from node.concepts
    for child in node.inputs:
        yield from _concepts(child)


@lru_cache(maxsize=1 << 16)
def _stems(concept: str) -> Words:
    return stems(split_words(concept))
