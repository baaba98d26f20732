"""Programs and answers as integers."""

from collections.abc import Callable, Sequence

import numpy as np

from scenemill.schema.errors import InputError
from scenemill.schema.program import NAME, Operation, Program
from scenemill.store.examples import Column, Programs
from scenemill.train.reasoner.concepts.table import (
    ANY_RELATION,
    NONE,
    OTHER,
    UNKNOWN,
    ConceptTable,
    Term,
    option_terms,
    step_terms,
)
from scenemill.train.reasoner.plan import NO_INPUT

OPERATIONS = tuple(Operation)
"""An operation's code is its position here."""

Codes = tuple[int, int, tuple[int, ...]]
"""A step's category, its concept or NONE, and its two options or none."""

_DEFAULT_CATEGORIES = {
    Operation.SELECT: NAME,
    Operation.RELATE_S: ANY_RELATION,
    Operation.RELATE_O: ANY_RELATION,
    Operation.QUERY_REL: ANY_RELATION,
    Operation.VERIFY_REL: ANY_RELATION,
}


def lacking(reasoner: str, operation: Operation) -> InputError:
    """For an operation that programs may have, and that this reasoner cannot run."""
    return InputError(f"a program has the operation `{operation}`, which {reasoner} cannot run")


def encode_programs(
    programs: Sequence[Program], codes: Callable[[Program, int], Codes]
) -> Programs:
    """`codes` numbers the words of the step at a position. No program may be empty."""

    def row(program: Program, position: int) -> tuple[int, ...]:
        step, (category, concept, options) = program[position], codes(program, position)
        head = OPERATIONS.index(step.operation), category, concept, step.negated
        return (*head, *(options or (NONE, NONE)), *(*step.inputs, NO_INPUT, NO_INPUT)[:2])

    rows = {one: [row(one, at) for at in range(len(one))] for one in dict.fromkeys(programs)}
    return Programs.of([rows[program] for program in programs])


class Encoder:
    """Encodes any well-typed program: what the table lacks becomes a catch-all."""

    def __init__(self, table: ConceptTable) -> None:
        self._table = table
        self._concepts = {concept.term: index for index, concept in enumerate(table.concepts)}
        self._categories = {name: index for index, name in enumerate(table.categories)}
        self._spellings = {text: index for index, text in enumerate(table.spellings)}

    def programs(self, programs: Sequence[Program]) -> Programs:
        """Steps keep their positions."""
        return encode_programs(programs, self._codes)

    def answers(self, answers: Sequence[str]) -> np.ndarray:
        """Positions among the table's spellings; -1 for an answer that cannot be given."""
        return np.array([self._spellings.get(answer, -1) for answer in answers], np.int32)

    def _codes(self, program: Program, position: int) -> Codes:
        step = program[position]
        terms = step_terms(step)
        options = () if position else option_terms(program)
        category = self._categories.get(step.attribute)
        return (
            self._category(step.operation, terms) if category is None else category,
            self._concepts.get(terms[0], UNKNOWN) if len(terms) == 1 else NONE,
            tuple(self._concepts.get(option, UNKNOWN) for option in options),
        )

    def _category(self, operation: Operation, terms: tuple[Term, ...]) -> int:
        """The one that the known concepts agree on, else the catch-all."""
        known = [self._concepts[term] for term in terms if term in self._concepts]
        categories = {self._table.concepts[concept].category for concept in known}
        if len(categories) == 1:
            return categories.pop()
        return self._categories[_DEFAULT_CATEGORIES.get(operation, OTHER)]


def subjects_of(programs: Programs) -> np.ndarray:
    """(programs, 3) concepts that say what each one asks about.

    They are those of its first select, of its last select, and of the input of its last step.
    """
    selects = np.flatnonzero(programs.steps[:, Column.FIRST_INPUT] == NO_INPUT)
    bounds = np.searchsorted(selects, programs.offsets)
    rows = [selects[bounds[:-1]], selects[bounds[1:] - 1], programs.offsets[:-1] + 1]
    return programs.steps[np.column_stack(rows), Column.CONCEPT]
