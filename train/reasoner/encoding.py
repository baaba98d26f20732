"""Programs and answers as integers."""

from collections.abc import Sequence

import numpy as np

from scenemill.schema.program import NAME, Operation, Program, Step
from scenemill.store.examples import Programs
from scenemill.train.reasoner.concepts import (
    ANY_RELATION,
    NONE,
    OTHER,
    UNKNOWN_FIRST,
    UNKNOWN_SECOND,
    ConceptTable,
    Term,
    option_terms,
    step_terms,
)
from scenemill.train.reasoner.plan import NO_INPUT

OPERATIONS = tuple(Operation)
"""An operation's code is its position here."""

_DEFAULT_CATEGORIES = {
    Operation.SELECT: NAME,
    Operation.RELATE_S: ANY_RELATION,
    Operation.RELATE_O: ANY_RELATION,
    Operation.QUERY_REL: ANY_RELATION,
    Operation.VERIFY_REL: ANY_RELATION,
}


class Encoder:
    """Encodes any well-typed program: what the table lacks becomes a catch-all."""

    def __init__(self, table: ConceptTable) -> None:
        self._table = table
        self._concepts = {concept.term: index for index, concept in enumerate(table.concepts)}
        self._categories = {name: index for index, name in enumerate(table.categories)}
        self._spellings = {text: index for index, text in enumerate(table.spellings)}

    def programs(self, programs: Sequence[Program]) -> Programs:
        """Steps keep their positions. No program may be empty."""
        rows = {program: self._rows(program) for program in set(programs)}
        return Programs.of([rows[program] for program in programs])

    def answers(self, answers: Sequence[str]) -> np.ndarray:
        """Positions among the table's spellings; -1 for an answer that cannot be given."""
        return np.array([self._spellings.get(answer, -1) for answer in answers], np.int32)

    def _rows(self, program: Program) -> list[tuple[int, ...]]:
        root, *others = program
        return [self._row(root, option_terms(program)), *(self._row(step) for step in others)]

    def _row(self, step: Step, options: tuple[Term, ...] = ()) -> tuple[int, ...]:
        terms = step_terms(step)
        concept = self._concepts.get(terms[0], UNKNOWN_FIRST) if len(terms) == 1 else NONE
        held = map(self._concepts.get, options, (UNKNOWN_FIRST, UNKNOWN_SECOND))
        return (
            OPERATIONS.index(step.operation),
            self._category(step, terms),
            concept,
            step.negated,
            *(held if options else (NONE, NONE)),
            *(*step.inputs, NO_INPUT, NO_INPUT)[:2],
        )

    def _category(self, step: Step, terms: tuple[Term, ...]) -> int:
        """The step's own, else the one that its known concepts agree on, else the catch-all."""
        if step.attribute in self._categories:
            return self._categories[step.attribute]
        known = [self._concepts[term] for term in terms if term in self._concepts]
        categories = {self._table.concepts[concept].category for concept in known}
        if len(categories) == 1:
            return categories.pop()
        return self._categories[_DEFAULT_CATEGORIES.get(step.operation, OTHER)]
