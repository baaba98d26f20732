"""What both plain reasoners share. They take one question at a time, on the model's parameters."""

import torch
from torch.nn.functional import linear

from scenemill.store.examples import Column
from scenemill.train.reasoner.concepts.table import COMMON_CATEGORIES, FIRST_COMMON, NO, NONE, YES
from scenemill.train.reasoner.modeling.base import RULED_OUT


def unit(vector):
    return vector / ((vector * vector).sum(-1, keepdim=True) + 1e-6).sqrt()


def strength(probability):
    return ((probability + 0.01) / 0.1).log()


def mlp(network, inputs):
    return network.last(network.first(inputs).relu())


class PlainReasoner:
    """One encoded program (steps, columns) on a batch of one scene, which has no padding."""

    def __init__(self, model, steps, scene):
        self.model, self.table, self.steps = model, model.table, steps.tolist()
        self.vectors, self.boxes = scene.vectors[0], scene.boxes[0]
        self.edges = scene.edges[:, 1:].tolist()
        self.box_inputs = 4 * (self.boxes - 0.5)
        self.others = 1 - torch.eye(len(self.boxes)).to(self.boxes)
        self.common = [self.table.categories.index(name) for name in COMMON_CATEGORIES]
        self.several = self.spelled = 0

    def logits(self):
        """(answers,). `result` gives the logit of yes, or some concepts and their scores."""
        result = self.result()
        if not isinstance(result, tuple):
            result = [NO, YES], torch.stack([result * 0, result])
        concepts, scores = result
        every = scores.new_full((len(self.table.concepts),), RULED_OUT)
        every = every.scatter_reduce(0, self.integers(concepts), scores, "amax")
        spelling = self.model.spelling
        plural = spelling.plural * self.several
        return every[spelling.concepts] + spelling.log_shares + plural + self.spelled

    def integers(self, values):
        return torch.tensor(values, dtype=torch.long, device=self.boxes.device)

    def candidates(self, category, options):
        return list(self.table.members[category]) if options[0] == NONE else options

    def in_common(self, score):
        """Color, material and shape, each with the score of its category."""
        scores = torch.stack([score(category) for category in self.common])
        return list(range(FIRST_COMMON, FIRST_COMMON + len(scores))), scores

    def read(self, reader):
        steps = self.integers(self.steps)
        parts = [
            reader.operations(2 * steps[:, Column.OPERATION] + steps[:, Column.NEGATED]),
            reader.categories(steps[:, Column.CATEGORY]),
            self.model.concepts.vectors[steps[:, Column.CONCEPT]],
        ]
        return reader.output(reader.lstm(torch.cat(parts, 1))[0])

    def objects(self, category):
        mapping = self.model.objects
        objects = linear(self.vectors * mapping.gates[category].sigmoid(), mapping.labels)
        objects = objects + mlp(mapping.shared, torch.cat([objects, self.box_inputs], 1))
        return unit(objects + mlp(mapping.own[category], objects))

    def pairs(self, category, kind):
        mapping, count = self.model.pairs, len(self.boxes)
        each = torch.cat([self.objects(category), self.box_inputs], 1)
        subjects, others = each[:, None].expand(-1, count, -1), each.expand(count, -1, -1)
        shares = overlap(self.boxes[:, None], self.boxes)
        inputs = torch.cat([subjects, others, shares, shares.transpose(0, 1)], -1)
        weight = torch.cat([*mapping.halves.weight.chunk(2), mapping.overlap.weight], 1)
        hidden = linear(inputs, weight, sum(mapping.halves.bias.chunk(2)))
        for subject, relation, other in self.edges:
            hidden[subject, other] += mapping.edges[relation]
        return unit(hidden.relu()) @ mapping.outputs[kind]

    def similarity(self, embedding, code, concepts, negated=0):
        """(..., concepts)."""
        learned, concepts = self.model.concepts, self.integers(concepts)
        vectors = learned.vectors[concepts] * (-1 if negated else 1)
        if learned.mode == "unscaled":
            return embedding @ vectors.T / 0.25
        if learned.mode == "unnormalised":
            return embedding @ vectors.T / learned.length / 0.25
        cosine = embedding @ unit(vectors).T
        if learned.mode == "normalised":
            return cosine / 0.25
        magnitude = learned.log_magnitudes[code, concepts].exp()
        magnitude = magnitude * learned.log_scales[code, negated].exp()
        bias = learned.biases[code, concepts] + learned.offsets[code, negated]
        return magnitude * cosine / 0.25 + bias

    def label_scores(self, vectors, code, concepts, negated=0, kin=True):
        """(..., concepts), or 0 without ties."""
        if not (ties := self.model.ties):
            return 0
        scores = []
        for concept in map(self.table.concepts.__getitem__, concepts):
            shares = dict(concept.kin if kin else ()) | dict.fromkeys(concept.columns, 1)
            held = vectors[..., list(shares)] @ torch.tensor([*shares.values()]).to(vectors)
            scale = ties.scales[code, negated] * (-1 if negated else 1)
            counts = bool(shares) or not kin  # an answer without labels is one that was not seen
            scores.append((scale * strength(held) + ties.offsets[code, negated]) * counts)
        return torch.stack(scores, -1)

    def placed(self, relations):
        """(subjects, objects, relations), all zero without ties."""
        if not (ties := self.model.ties):
            return self.others[..., None] * 0
        centres = (self.boxes[:, :2] + self.boxes[:, 2:4]) / 2
        across, down = (centres - centres[:, None]).unbind(-1)
        covered = overlap(self.boxes[:, None], self.boxes)[..., 2]
        features = (8 * across).tanh(), (8 * down).tanh(), across.hypot(down), covered, covered.T
        return torch.stack(features, -1) @ (ties.placement.own[relations] + ties.placement.shared).T

    def fit_to_subject(self, concepts):
        if not (ties := self.model.ties):
            return 0
        named = [step[Column.CONCEPT] for step in self.steps if step[Column.FIRST_INPUT] < 0]
        first, last = named[0], named[-1]
        cases = [(first in self.table.concepts[c].hypernyms, c in (first, last)) for c in concepts]
        kinds = sorted({kind for one in self.table.concepts for kind in one.hypernyms})
        is_a = [[kind in self.table.concepts[c].hypernyms for kind in kinds] for c in concepts]
        expected = ties.expected[first] + ties.expected[self.steps[1][Column.CONCEPT]]
        cases, is_a = (torch.tensor(rows).to(expected) for rows in (cases, is_a))
        return cases @ ties.fitting + is_a @ expected


def overlap(box, other):
    shared = box[..., 2:4].minimum(other[..., 2:4]) - box[..., :2].maximum(other[..., :2])
    across, down = (shared.clamp_min(0) / (box[..., 4:6] + 1e-6)).unbind(-1)
    return torch.stack([across, down, across * down], -1)
