"""Concepts that training never saw."""

from collections.abc import Iterable

from msgspec.structs import replace

from scenemill.schema.program import NAME, Program
from scenemill.train.reasoner.concepts.table import (
    ANY_RELATION,
    OTHER,
    Answer,
    Concept,
    ConceptTable,
    Term,
    head_word,
    plain_spelling,
    step_terms,
)

_CATEGORIES = {"name": NAME, "attribute": OTHER, "relation": ANY_RELATION}


def with_unseen(table: ConceptTable, programs: Iterable[Program]) -> ConceptTable:
    """The table, followed by what else the programs name; or the same object if there is none.

    A new concept answers only where a question offers it, so no other answer changes.
    """
    known = {concept.term: concept for concept in table.concepts}
    steps = {step for program in programs for step in program}
    terms = sorted({term for step in steps for term in step_terms(step)} - known.keys())
    if not terms:
        return table
    texts = dict.fromkeys([*table.spellings, *map(plain_spelling, terms)])
    spellings = {text: index for index, text in enumerate(texts)}
    answers = [
        Answer(index, spellings[plain_spelling(term)], 1.0)
        for index, term in enumerate(terms, len(table.concepts))
    ]
    return replace(
        table,
        concepts=(*table.concepts, *(_concept(term, table, known) for term in terms)),
        spellings=tuple(spellings),
        answers=(*table.answers, *answers),
    )


def _concept(term: Term, table: ConceptTable, known: dict[Term, Concept]) -> Concept:
    """A `picnic table` is looked for among the tables."""
    plain = Concept(term, table.categories.index(_CATEGORIES[term.kind]))
    head = known.get(Term(term.kind, head_word(term.word)), plain)
    return (
        plain if term.kind == "relation" else Concept(term, head.category, head.columns, head.kin)
    )
