"""Finds the objects that a question takes for granted, and that no box of its scene matches."""

from collections import Counter

import numpy as np

from scenemill.schema.program import SCENE, Operation, Program
from scenemill.train.reasoner.concepts.table import Concept, ConceptTable, Term

LEAST_PROBABILITY = 0.011
"""Chosen so that 3.5% of real training questions fall below it, on `zero-shot`'s scenes."""
_ALIKE = 0.1


def presumed(program: Program, position: int = 0) -> list[str]:
    """The names without which the question has no answer, not even "no"."""
    step = program[position]
    if step.operation is Operation.SELECT:
        return [name for name in step.concepts if name != SCENE]
    if step.operation in (Operation.EXIST, Operation.VERIFY_REL):
        return []
    return [name for index in step.inputs for name in presumed(program, index)]


class NameMatcher:
    """Looks for names in symbolic scenes. The table must have every name that it is asked."""

    def __init__(self, table: ConceptTable) -> None:
        self._concepts = table.concepts
        self._by_term = {concept.term: concept for concept in table.concepts}
        self._sizes = Counter(kind for concept in table.concepts for kind in concept.hypernyms)

    def unmatched(self, program: Program, vectors: np.ndarray) -> list[str]:
        """The names that the program presumes, and that no box of these vectors has."""
        names = dict.fromkeys(presumed(program))
        return [name for name in names if self.probability(name, vectors) < LEAST_PROBABILITY]

    def probability(self, name: str, vectors: np.ndarray) -> float:
        """The most that one box gives to the name, plus a little of that for its narrowest kind.

        Detectors often take a jacket for a shirt, but seldom for a dog.
        """
        concept = self._by_term[Term("name", name)]
        own = _columns(concept)
        kind = min(concept.hypernyms, key=self._sizes.__getitem__, default=None)
        alike = own if kind is None else own | _columns(self._concepts[kind])
        held = [float(vectors[:, sorted(each)].sum(1).max(initial=0)) for each in (own, alike)]
        return held[0] + _ALIKE * held[1]


def _columns(concept: Concept) -> set[int]:
    return {*concept.columns, *dict(concept.kin)}
