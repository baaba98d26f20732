"""CCO one question and one step at a time, as the paper writes it, on the model's parameters."""

import torch

from scenemill.schema.program import Operation
from scenemill.store.examples import Column
from scenemill.train.reasoner.concepts import COMMON_CATEGORIES, FIRST_COMMON, NO, NONE, YES
from scenemill.train.reasoner.encoding import OPERATIONS


def unit(vector):
    return vector / ((vector * vector).sum(-1, keepdim=True) + 1e-6).sqrt()


class PlainCco:
    """One encoded program (steps, columns) on one scene without padding."""

    def __init__(self, model, steps, vectors, boxes):
        self.model, self.steps, self.vectors, self.boxes = model, steps.tolist(), vectors, boxes
        self.box_inputs = 4 * (boxes - 0.5)
        self.weights = self.step_weights(torch.as_tensor(steps).long()) if model.weights else None
        self.several = 0

    def answers(self):
        """The score of each answer that the question allows, by its position in the table."""
        table, result = self.model.table, self.run(0)
        scores = result if isinstance(result, dict) else {YES: result, NO: result * 0}
        logits = {}
        for index, answer in enumerate(table.answers):
            if answer.concept in scores:
                term = table.concepts[answer.concept].term
                plural = term.kind == "name" and table.spellings[answer.spelling] != term.word
                share = torch.tensor(answer.share).log()
                logits[index] = scores[answer.concept] + share + plural * self.several
        return logits

    def run(self, position):
        code, category, concept, negated, *options, first, second = self.steps[position]
        operation = OPERATIONS[code]
        inputs = [self.run(index) for index in (first, second) if index >= 0]
        attention = [scores.softmax(0) for scores in inputs if scores.dim()]
        sign = -1 if negated else 1

        def sim(embedding, concept=concept):
            return self.similarity(embedding, code, concept, negated)

        def labelled(vectors, concept=concept, hyponyms=True):
            return self.label_score(vectors, code, concept, negated, hyponyms)

        def pooled(side, category=category):
            return unit(attention[side] @ self.objects(category))

        def verify(side):
            return sim(pooled(side)) + labelled(attention[side] @ self.vectors)

        def alike(cosine, category=category):
            likeness = self.model.likeness
            scale = likeness.log_scales[code, category].exp() / 0.25
            return sign * scale * (cosine - likeness.thresholds[code, category])

        def pooled_pairs():
            others = 1 - torch.eye(len(self.boxes), dtype=self.boxes.dtype)
            return unit(
                torch.einsum("i,ij,ijd,j", attention[0], others, self.pairs(category), attention[1])
            )

        def related(links):
            links = links.clone()
            links.diagonal()[:] = self.model.itself
            return self.merge(position, inputs[0], links @ attention[1])

        candidates = self.model.table.members[category] if options[0] == NONE else options
        match operation:
            case Operation.SELECT:
                own = sim(self.objects(category)) + labelled(self.vectors)
                return own if self.weights is None else self.weights[position] * own
            case Operation.FILTER:
                own = sim(self.objects(category)) + labelled(self.vectors)
                return self.merge(position, inputs[0], own)
            case Operation.RELATE_S:
                return related(sim(self.pairs(category)))
            case Operation.RELATE_O:
                return related(sim(self.pairs(category)).T)
            case Operation.RELATE_AE:
                return related(alike(self.objects(category) @ self.objects(category).T))
            case Operation.QUERY:
                embedding, vector = pooled(0), attention[0] @ self.vectors
                self.several = embedding @ self.model.spelling.number
                return {c: sim(embedding, c) + labelled(vector, c, False) for c in candidates}
            case Operation.VERIFY:
                return verify(0)
            case Operation.CHOOSE:
                return {option: verify(side) for side, option in enumerate(options)}
            case Operation.QUERY_REL:
                embedding = pooled_pairs()
                return {c: sim(embedding, c) for c in candidates}
            case Operation.VERIFY_REL:
                return sim(pooled_pairs())
            case Operation.SAME:
                return alike(attention[0] @ (self.objects(category) @ pooled(0)))
            case Operation.QUERY_AE:
                return alike(pooled(0) @ pooled(1))
            case Operation.COMMON:
                compared = enumerate(map(self.model.table.categories.index, COMMON_CATEGORIES))
                return {
                    FIRST_COMMON + i: alike(pooled(0, c) @ pooled(1, c), c) for i, c in compared
                }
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

    def step_weights(self, steps):
        reader = self.model.weights
        parts = [
            reader.operations(2 * steps[:, Column.OPERATION] + steps[:, Column.NEGATED]),
            reader.categories(steps[:, Column.CATEGORY]),
            self.model.concepts.vectors[steps[:, Column.CONCEPT]],
        ]
        return 1.4 * reader.logit(reader.lstm(torch.cat(parts, 1))[0])[:, 0].sigmoid()

    def objects(self, category):
        mapping = self.model.objects
        objects = (self.vectors * mapping.gates[category].sigmoid()) @ mapping.labels
        objects = objects + mapping.shared(torch.cat([objects, self.box_inputs], 1))
        return unit(objects + mapping.own[category](objects))

    def pairs(self, category):
        mapping, count = self.model.pairs, len(self.boxes)
        each = torch.cat([self.objects(category), self.box_inputs], 1)
        subjects, others = each[:, None].expand(-1, count, -1), each.expand(count, -1, -1)
        shares = torch.stack([torch.stack([overlap(a, b) for b in self.boxes]) for a in self.boxes])
        inputs = torch.cat([subjects, others, shares, shares.transpose(0, 1)], -1)
        weight = torch.cat([*mapping.halves.weight.chunk(2), mapping.overlap.weight], 1)
        hidden = (inputs @ weight.T + sum(mapping.halves.bias.chunk(2))).relu()
        return unit(hidden @ mapping.outputs[category - mapping.first_type])

    def similarity(self, embedding, code, concept, negated):
        concepts = self.model.concepts
        vector = concepts.vectors[concept] * (-1 if negated else 1)
        if concepts.mode == "unnormalised":
            return embedding @ vector / concepts.length / 0.25
        cosine = embedding @ unit(vector)
        if concepts.mode == "normalised":
            return cosine / 0.25
        magnitude = concepts.log_magnitudes[code, concept].exp()
        magnitude = magnitude * concepts.log_scales[code, negated].exp()
        bias = concepts.biases[code, concept] + concepts.offsets[code, negated]
        return magnitude * cosine / 0.25 + bias

    def label_score(self, vectors, code, concept, negated, hyponyms):
        ties, known = self.model.ties, self.model.table.concepts[concept]
        columns = list({known.column, *(known.hyponym_columns if hyponyms else ())} - {-1})
        if not ties or not columns:
            return 0
        strength = ((vectors[..., columns].sum(-1) + 0.01) / 0.1).log()
        scale = ties.scales[code, negated] * (-1 if negated else 1)
        return scale * strength + ties.offsets[code, negated]


def overlap(box, other):
    shared = (box[2:4].minimum(other[2:4]) - box[:2].maximum(other[:2])).clamp_min(0)
    across, down = shared / (box[4:6] + 1e-6)
    return torch.stack([across, down, across * down])
