"""CCO one question and one step at a time, as the paper writes it."""

import torch

from scenemill.schema.program import Operation
from scenemill.train.reasoner.encoding import OPERATIONS
from tests.train.reasoner.plain import PlainReasoner, unit


class PlainCco(PlainReasoner):
    def result(self):
        reader = self.model.weights
        self.weights = 1.4 * self.read(reader)[:, 0].sigmoid() if reader else None
        return self.run(0)

    def run(self, position):
        code, category, concept, negated, *options, first, second = self.steps[position]
        inputs = [self.run(index) for index in (first, second) if index >= 0]
        attention = [scores.softmax(0) for scores in inputs if scores.dim()]

        def sim(embedding):
            return self.similarity(embedding, code, [concept], negated)[..., 0]

        def tied_sim(embedding, vectors):
            labelled = self.label_scores(vectors, code, [concept], negated)
            return (self.similarity(embedding, code, [concept], negated) + labelled)[..., 0]

        def pooled(side, category=category):
            return unit(attention[side] @ self.objects(category))

        def verify(side):
            return tied_sim(pooled(side), attention[side] @ self.vectors)

        def alike(cosine, category=category):
            likeness = self.model.likeness
            scale = likeness.log_scales[code, category].exp() / 0.25
            return (-1 if negated else 1) * scale * (cosine - likeness.thresholds[code, category])

        def pairs():
            return self.pairs(category, category - self.model.first_type)

        def links():
            return sim(pairs()) + self.placed([concept])[..., 0]

        def of_the_pair(relations):
            weights = (attention[0][:, None] * self.others * attention[1]).flatten()
            scores = self.similarity(unit(weights @ pairs().flatten(0, 1)), code, relations)
            return scores + weights @ self.placed(relations).flatten(0, 1)

        def related(scores):
            scores = scores * self.others + self.model.itself * (1 - self.others)
            return self.merge(position, inputs[0], scores @ attention[1])

        match OPERATIONS[code]:
            case Operation.SELECT:
                own = tied_sim(self.objects(category), self.vectors)
                return own if self.weights is None else self.weights[position] * own
            case Operation.FILTER:
                own = tied_sim(self.objects(category), self.vectors)
                return self.merge(position, inputs[0], own)
            case Operation.RELATE_S:
                return related(links())
            case Operation.RELATE_O:
                return related(links().T)
            case Operation.RELATE_AE:
                objects = self.objects(category)
                return related(alike(objects @ objects.T))
            case Operation.QUERY:
                embedding, concepts = pooled(0), self.candidates(category, options)
                self.several = embedding @ self.model.spelling.number
                scores = self.similarity(embedding, code, concepts) + self.fit_to_subject(concepts)
                vector = attention[0] @ self.vectors
                return concepts, scores + self.label_scores(vector, code, concepts, kin=False)
            case Operation.VERIFY:
                return verify(0)
            case Operation.CHOOSE:
                return options, torch.stack([verify(0), verify(1)])
            case Operation.QUERY_REL:
                concepts = self.candidates(category, options)
                return concepts, of_the_pair(concepts)
            case Operation.VERIFY_REL:
                return of_the_pair([concept])[0]
            case Operation.SAME:
                return alike(attention[0] @ (self.objects(category) @ pooled(0)))
            case Operation.QUERY_AE:
                return alike(pooled(0) @ pooled(1))
            case Operation.COMMON:
                return self.in_common(lambda one: alike(pooled(0, one) @ pooled(1, one), one))
            case Operation.EXIST:
                return inputs[0].max()
            case Operation.INTERSECT:
                return torch.minimum(*inputs)
            case Operation.UNION:
                return torch.maximum(*inputs)

    def merge(self, position, earlier, own):
        if self.weights is None:
            return (earlier + own) / 2
        return earlier + self.weights[position] * own
