"""Each concept's learned magnitude in `query`, beside how often it is the answer of one."""

from typing import NamedTuple

import numpy as np

from scenemill.schema.program import Operation
from scenemill.store.examples import Column, Examples
from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.modeling.base import Reasoner, member_mask

_QUERY = OPERATIONS.index(Operation.QUERY)


class Magnitude(NamedTuple):
    """A concept, its magnitude, and the number of training queries that it answers."""

    concept: str
    magnitude: float
    answered: int


def magnitudes(model: Reasoner, train: Examples) -> list[Magnitude]:
    """Those of a model with calibrated concepts, for each concept that answers a query."""
    learned = model.concepts.log_magnitudes[_QUERY].exp().tolist()
    counts = _answer_counts(model.table, train).tolist()
    return [
        Magnitude(concept.term.word, magnitude, count)
        for concept, magnitude, count in zip(model.table.concepts, learned, counts, strict=True)
        if count
    ]


def _answer_counts(table: ConceptTable, train: Examples) -> np.ndarray:
    """Counts the queries that each concept answers. Categories tell homonyms apart."""
    roots = train.programs.steps[train.programs.offsets[:-1]]
    asked = (roots[:, Column.OPERATION] == _QUERY) & train.balanced
    spelled = np.zeros((len(table.categories), len(table.spellings)), np.int64)
    np.add.at(spelled, (roots[asked, Column.CATEGORY], train.answers[asked]), 1)
    members = member_mask(table).numpy()
    concepts_of, spellings = np.array([(a.concept, a.spelling) for a in table.answers]).T
    counts = (spelled[:, spellings] * members[:, concepts_of]).sum(0)
    return np.bincount(concepts_of, counts, len(table.concepts)).astype(np.int64)
