"""Finds a program's concepts among the words of its question."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from scenemill.parse.seq2graph.actions import Filling, fillings
from scenemill.parse.seq2graph.grammar import MAX_SPAN, span_number
from scenemill.parse.seq2graph.words import MAX_WORDS, Words, split_words, stems
from scenemill.schema.program import SCENE, SIGNATURES, Node, Operation, Program, Step, to_tree

_PREFIX = 4

Synonyms = Mapping[str, Sequence[Words]]
"""A concept's other wordings, as stems, the likeliest first."""


def is_copied(step: Node | Step) -> bool:
    """Whether a step's concepts are looked for in the question, or always generated.

    Questions cut the options of a relation short ("in front or behind"), and there are few.
    """
    return step.operation != Operation.QUERY_REL and step.concepts != (SCENE,)


def align(
    program: Program, question: Words, synonyms: Synonyms
) -> tuple[list[Filling], dict[int, int | None]]:
    """A program's fillings in the question's order, and by place the span of each to be copied."""
    stemmed = stems(question)
    steps = _fillings_as_mentioned(program, stemmed)
    places = [at for at, step in enumerate(steps) if step.is_concept and is_copied(step.node)]
    spans = find_spans([str(steps[at].value) for at in places], stemmed, synonyms)
    return steps, dict(zip(places, spans, strict=True))


def in_mention_order(node: Node, question: Words) -> Node:
    """Puts options and commutative inputs in the order of the question, given as stems.

    Their canonical order is alphabetical, which a network learns badly.
    """
    concepts, inputs = node.concepts, tuple([in_mention_order(n, question) for n in node.inputs])
    has_options = len(concepts) == 2 and is_copied(node)
    if has_options and _second_comes_first(concepts[:1], concepts[1:], question):
        concepts = concepts[::-1]
    if SIGNATURES[node.operation].commutes and _second_comes_first(
        _concepts(inputs[0]), _concepts(inputs[1]), question
    ):
        inputs = inputs[::-1]
    return Node(node.operation, node.attribute, concepts, node.negated, inputs)


def find_spans(concepts: list[str], question: Words, synonyms: Synonyms) -> list[int | None]:
    """Where each concept stands in a question that is given as stems; None if it does not.

    Longer concepts choose first and each prefers free words, so that `table` is not found inside
    `coffee table`, and two men are two spans.
    """
    spans: list[int | None] = [None] * len(concepts)
    taken: set[int] = set()
    own = [(index, concept_stems(text)) for index, text in enumerate(concepts)]
    own.sort(key=lambda wording: -len(wording[1]))
    others = [(index, words) for index, _ in own for words in synonyms.get(concepts[index], ())]
    for index, words in own + others:
        if spans[index] is not None or not 0 < len(words) <= MAX_SPAN:
            continue
        starts = [
            start
            for start, word in enumerate(question)
            if word == words[0] and question[start : start + len(words)] == words
        ]
        if starts:
            start = min(starts, key=taken.__contains__)
            taken.update(range(start, start + len(words)))
            spans[index] = span_number(start, len(words))
    return spans


@lru_cache(maxsize=1)  # the writer's example of a question follows the parser's
def _fillings_as_mentioned(program: Program, question: Words) -> list[Filling]:
    return list(fillings(in_mention_order(to_tree(program), question)))


def _second_comes_first(first: Iterable[str], second: Iterable[str], question: Words) -> bool:
    """Goes by the words that only one side has. Their beginnings do: motorbike, motorcycle."""
    ours, theirs = (
        {word[:_PREFIX] for concept in side for word in concept_stems(concept)}
        for side in (first, second)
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
def concept_stems(concept: str) -> Words:
    return stems(split_words(concept))
