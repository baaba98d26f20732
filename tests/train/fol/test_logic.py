"""The batched logic against the formulas of the paper, in plain probabilities, a step at a time."""

import random

import pytest
import torch

from scenemill.schema.graph import Relation, SceneGraph, SceneObject
from scenemill.schema.program import SIGNATURES, Node, Operation, linearize, to_tree
from scenemill.schema.vocabulary import Ontology
from scenemill.train.fol.logic import evaluate
from scenemill.train.fol.perfect import Problem, answer
from scenemill.train.fol.steps import NONE, encode_programs

WORDS = ["name", "color", "shape", "a", "b", "c", "d"]
DOMAINS = {0: [3, 4, 5, 6], 1: [3, 4], 2: [4, 5, 6], NONE: [5]}
RELATIONS = [3, 6]


class RandomOracle:
    """Tables of probabilities. The last entry along a concept's axis is NONE's."""

    name_attribute = 0
    common_attributes = (1, 2)

    def __init__(self, sizes, padded):
        generator = torch.Generator().manual_seed(0)
        self.sizes, self.padded = sizes, padded
        self.present = torch.arange(padded) < torch.tensor(sizes)[:, None]
        count, words = len(sizes), len(WORDS) + 1
        shapes = [(words, 9), (words, 9), (words, words, 9), (words, 9, 9)]
        tables = [0.05 + 0.7 * torch.rand(count, *shape, generator=generator) for shape in shapes]
        self.tables = [table.requires_grad_() for table in tables]
        self.names, self.ranks, self.attributes, self.edges = self.tables

    def named(self, questions, names):
        return self.names[questions, names, : self.padded].log()

    def ranked(self, questions, comparatives):
        return self.ranks[questions, comparatives, : self.padded].log()

    def unary(self, questions, attributes, concepts):
        rows = self.attributes[questions[:, None], attributes[:, None], concepts]
        return rows[..., : self.padded].log()

    def binary(self, questions, relations):
        return self.edges[questions[:, None], relations, : self.padded, : self.padded].log()

    def concepts(self, questions, attributes):
        return torch.tensor([[*DOMAINS[code], *[NONE] * 4][:4] for code in attributes.tolist()])

    def relations(self, questions):
        return torch.tensor([[*RELATIONS, NONE]] * len(questions))


def exists(probabilities):
    return 1 - (1 - probabilities).prod(-1)


def plain(node, oracle, question):
    """Attention, a probability, or a probability for each option."""
    size = oracle.sizes[question]
    names, ranks, values = (table[question, ..., :size].double() for table in oracle.tables[:3])
    edges = oracle.edges[question, :, :size, :size].double()
    inputs = [plain(child, oracle, question) for child in node.inputs]
    x, y = [*inputs, None, None][:2]
    attribute = WORDS.index(node.attribute) if node.attribute else NONE
    concepts = [WORDS.index(concept) for concept in node.concepts]

    def signed(p):
        return 1 - p if node.negated else p

    def relate(pairs):
        return x * exists(pairs * (1 - torch.eye(size)) * y)

    def for_some_value(asked, formula):
        return exists(torch.stack([formula(values[asked, c]) for c in DOMAINS[asked]], -1))

    def two_same(asked):
        return for_some_value(asked, lambda has: exists(x * has) * exists(y * has))

    def query(objects, asked, options):
        return torch.stack([exists(objects * values[asked, c]) for c in options or DOMAINS[asked]])

    return {
        "select": lambda: names[concepts[0] if concepts else NONE],
        "filter": lambda: x * signed(values[attribute, concepts[0]]),
        "relate_s": lambda: relate(edges[concepts[0]]),
        "relate_o": lambda: relate(edges[concepts[0]].T),
        "relate_ae": lambda: relate(for_some_value(attribute, lambda has: has.outer(has))),
        "query": lambda: query(x, attribute, concepts),
        "verify": lambda: exists(x * signed(values[attribute, concepts[0]])),
        "choose": lambda: query((x + y - x * y) * ranks[concepts[0]], 0, None),
        "query_rel": lambda: torch.stack([exists(relate(edges[c])) for c in concepts or RELATIONS]),
        "verify_rel": lambda: exists(relate(edges[concepts[0]])),
        "same": lambda: signed(for_some_value(attribute, lambda has: (1 - x * (1 - has)).prod())),
        "query_ae": lambda: signed(two_same(attribute)),
        "common": lambda: torch.stack([two_same(asked) for asked in oracle.common_attributes]),
        "exist": lambda: exists(x),
        "intersect": lambda: x * y,
        "union": lambda: x + y - x * y,
    }[node.operation]()


def random_tree(rng, operation, depth=2, words=WORDS[3:], attributes=WORDS[:3]):
    signature = SIGNATURES[operation]
    inputs = []
    for kind in signature.inputs:
        fitting = [other for other in Operation if SIGNATURES[other].output == kind]
        child = rng.choice(fitting) if depth else {"objects": "select", "truth": "exist"}[kind]
        inputs.append(random_tree(rng, Operation(child), max(depth - 1, 0), words, attributes))
    allowed = {"never": [""], "optional": ["", *attributes], "always": attributes}
    return Node(
        operation,
        rng.choice(allowed[signature.attribute]),
        tuple(rng.sample(words, rng.choice(signature.concepts))),
        signature.negatable and rng.random() < 0.5,
        tuple(inputs),
    )


def random_programs(each, **vocabulary):
    rng = random.Random(0)
    last = [operation for operation in Operation if SIGNATURES[operation].output != "objects"]
    programs = [linearize(random_tree(rng, operation, **vocabulary)) for operation in last * each]
    assert {step.operation for program in programs for step in program} == set(Operation)
    return programs


def batched(programs, oracle):
    steps = encode_programs(programs, WORDS.index)
    verdicts = evaluate(steps, oracle)
    results = {
        row: scores[options != NONE]
        for choice in verdicts.choices
        for row, options, scores in zip(choice.rows.tolist(), *choice[1:], strict=True)
    }
    roots = [steps.questions.tolist().index(question) for question in range(len(programs))]
    return [results.get(root, verdicts.truth[root]).exp() for root in roots]


@pytest.mark.parametrize("padded", [5, 9])
def test_scores_and_gradients_equal_the_plain_formulas_whatever_the_padding(padded):
    cake = Node(Operation.SELECT, concepts=("a",))
    checks = tuple(Node(Operation.VERIFY, concepts=(word,), inputs=(cake,)) for word in "bc")
    programs = [*random_programs(8), linearize(Node(Operation.INTERSECT, inputs=checks))]
    oracle = RandomOracle([1 + index % 5 for index in range(len(programs))], padded)
    fast = batched(programs, oracle)
    slow = [plain(to_tree(program), oracle, index) for index, program in enumerate(programs)]
    close = {"rtol": 1e-4, "atol": 1e-6, "check_dtype": False}
    torch.testing.assert_close(fast, slow, **close)
    gradients = [
        torch.autograd.grad(sum(result.sum() for result in results), oracle.tables)
        for results in (fast, slow)
    ]
    torch.testing.assert_close(*gradients, **close)


def test_calibration_changes_the_attention_of_the_steps_it_is_given():
    select = Node(Operation.SELECT, concepts=("a",))
    red = Node(Operation.FILTER, concepts=("b",), inputs=(select,))
    steps = encode_programs([linearize(Node(Operation.EXIST, inputs=(red,)))], WORDS.index)
    oracle, powers = RandomOracle([3], 5), torch.tensor([0.0, 2.0, 3.0])
    verdicts = evaluate(steps, oracle, lambda rows, attention: attention * powers[rows, None, None])
    selected = oracle.names[0, 3, :3].double() ** 3
    expected = exists((selected * oracle.attributes[0, NONE, 4, :3]) ** 2)
    assert verdicts.truth[0].exp().item() == pytest.approx(expected.item(), rel=1e-4)


@pytest.mark.parametrize("objects", [0, 1, 3])
def test_the_perfect_model_answers_any_program_alone_as_in_a_batch(objects):
    words = ["cat", "scene", "red", "on", "taller", "left", "he"]
    programs = random_programs(6, words=words, attributes=["name", "color", "hposition", "place"])
    cats = [SceneObject("", "cats", (i, i, 9, 9), ["red"]) for i in range(objects + 4)]
    graph = SceneGraph("1", 9, 9, cats[:objects], [Relation(0, "on", 1)] if objects > 1 else [])
    problems = [Problem("", program, graph) for program in programs]
    crowded = Problem("", programs[0], SceneGraph("2", 9, 9, cats, []))
    ontology = Ontology({"red": ("color",)}, {}, {})
    alone = [answer([problem], ontology)[0] for problem in problems]
    assert all(alone)
    assert answer([*problems, crowded], ontology)[:-1] == alone
