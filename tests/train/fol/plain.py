"""∇-FOL one question and one step at a time, in the paper's formulas and plain probabilities."""

from functools import cached_property

import torch

from scenemill.schema.program import Operation
from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from scenemill.train.reasoner.concepts.table import NONE
from tests.train.reasoner.plain import PlainReasoner


def exists(probabilities):
    """1 - prod(1 - p), without rounding small results to zero."""
    return -torch.log1p(-probabilities.clamp(max=1 - 1e-15)).sum(-1).expm1()


class PlainFol(PlainReasoner):
    def result(self):
        self.numbers = self.read(self.model.top_down).double() if self.model.top_down else None
        result = self.run(0)
        if not isinstance(result, tuple):
            return result.logit()
        concepts, scores = result[0], result[1].log()
        is_query = OPERATIONS[self.steps[0][0]] is Operation.QUERY
        return concepts, scores + (self.fit_to_subject(concepts) if is_query else 0)

    @cached_property
    def embedded(self):
        return self.objects(0)

    def unary(self, operation, concepts):
        """(concepts, objects)."""
        code, kin = OPERATIONS.index(operation), operation is not Operation.QUERY
        tied = self.label_scores(self.vectors, code, concepts, kin=kin)
        return (self.similarity(self.embedded, code, concepts) + 2 * tied - 3).double().sigmoid().T

    def binary(self, relations):
        """(relations, subjects, objects)."""
        logits = self.similarity(self.pairs(0, 0), OPERATIONS.index(Operation.RELATE_S), relations)
        return (logits + self.placed(relations) - 3).double().sigmoid().permute(2, 0, 1)

    def calibrated(self, position, attention):
        if self.numbers is None:
            return attention
        odds, w, v = self.numbers[position].exp()
        c, d = odds / (1 + odds), 1
        return c * attention**w / (c * attention**w + d * (1 - c) * (1 - attention + 1e-20) ** v)

    def run(self, position):
        code, category, concept, negated, *options, first, second = self.steps[position]
        x, y = (self.run(index) if index >= 0 else None for index in (first, second))

        def attend(attention):
            return self.calibrated(position, attention)

        def signed(p):
            return 1 - p if negated else p

        def filtered():
            return attend(x * signed(self.unary(Operation.FILTER, [concept])[0]))

        def relate(pairs):
            return attend(x * exists(pairs * self.others * y))

        def values(category=category):
            return self.unary(Operation.QUERY, list(self.table.members[category]))

        def two_same(category=category):
            has = values(category)
            return exists(exists(x * has) * exists(y * has))

        def query(objects):
            concepts = self.candidates(category, options)
            return concepts, exists(attend(objects * self.unary(Operation.QUERY, concepts)))

        match OPERATIONS[code]:
            case Operation.SELECT:
                named = self.unary(Operation.SELECT, [concept])[0]
                return attend(torch.ones_like(named) if concept == NONE else named)
            case Operation.FILTER:
                return filtered()
            case Operation.RELATE_S:
                return relate(self.binary([concept])[0])
            case Operation.RELATE_O:
                return relate(self.binary([concept])[0].T)
            case Operation.RELATE_AE:
                has = values().T
                return relate(exists(has[:, None] * has))
            case Operation.QUERY:
                self.several = x / x.sum() @ (self.embedded @ self.model.spelling.number).double()
                return query(x)
            case Operation.VERIFY:
                return exists(filtered())
            case Operation.CHOOSE:
                return query((x + y - x * y) * self.unary(Operation.CHOOSE, [concept])[0])
            case Operation.QUERY_REL:
                relations = self.candidates(category, options)
                return relations, exists(relate(self.binary(relations)))
            case Operation.VERIFY_REL:
                return exists(relate(self.binary([concept])[0]))
            case Operation.SAME:
                return signed(exists((1 - x * (1 - values())).prod(1)))
            case Operation.QUERY_AE:
                return signed(two_same())
            case Operation.COMMON:
                return self.in_common(two_same)
            case Operation.EXIST:
                return exists(x)
            case Operation.INTERSECT:
                return x * y
            case Operation.UNION:
                return x + y - x * y
