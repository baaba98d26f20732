"""CCO one question and one step at a time, as the paper writes it."""

import torch

from scenemill.schema.program import Operation
from scenemill.train.reasoner.concepts.encoding import OPERATIONS
from tests.train.reasoner.plain import PlainReasoner, strength, unit


class PlainCco(PlainReasoner):
    def result(self):
        reader = self.model.weights
        self.weights = 1.4 * self.read(reader)[:, 0].sigmoid() if reader else None
        if self.model.settings.learn_weight_scale:
            self.weights = self.weights * self.model.log_weight_scale.exp()
        result = self.run(0)
        last = 1 + self.read(reader)[0, 0] if self.model.settings.weigh_last_step else 1
        return (result[0], last * result[1]) if isinstance(result, tuple) else last * result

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
                if self.model.evidence:
                    scores = scores + torch.stack([*map(self.seen_anywhere, concepts)])
                    self.spelled = torch.stack([*map(self.seen_spelled, self.table.answers)])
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
                weights = self.model.evidence.found if self.model.evidence else (0, 0)
                found = sum(w * scores.max() for w, scores in zip(weights, inputs, strict=True))
                return of_the_pair([concept])[0] + found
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

    def seen_anywhere(self, index):
        concept, best = self.table.concepts[index], self.vectors.amax(0)
        own = best[list(concept.columns)].sum()
        with_kin = (own + sum(share * best[column] for column, share in concept.kin)).clamp_max(1)
        weights = self.model.evidence.anywhere * (concept.term.kind == "name")
        return weights[0] * strength(own) + weights[1] * strength(with_kin)

    def seen_spelled(self, answer):
        concept, best = self.table.concepts[answer.concept], self.vectors.amax(0)
        seen, zero = {self.table.labels[c]: best[c] for c in concept.columns}, best[0] * 0
        if concept.term.kind != "name" or len(seen) < 2:
            return zero
        own = seen.get(self.table.spellings[answer.spelling], zero)
        return strength(own) - strength(max(seen.values()))

    def merge(self, position, earlier, own):
        if self.weights is None:
            return (earlier + own) / 2
        return earlier + self.weights[position] * own
