import pytest
import torch

from scenemill.parse.seq2graph.actions import fillings, to_node
from scenemill.parse.seq2graph.constraints import Drafts, Rules
from scenemill.parse.seq2graph.grammar import END_SLOT, FIRST_LABEL, SHAPES, SHARE, SLOTS
from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.schema.program import MAX_STEPS, Node, Operation, linearize, to_tree

LABELS = (("attribute", "name"), ("attribute", ""), ("concept", "dog"), ("concept", "red"))
LEXICON = Lexicon((), LABELS, {}, {})
RULES = Rules(LABELS)


def random_programs(seed, count=300):
    """Each walk has tastes of its own, so that some grow until the limit stops them."""
    torch.manual_seed(seed)
    drafts, actions = Drafts(RULES, count), []
    tastes = 2 * torch.randn(count, FIRST_LABEL + len(LABELS))
    while (drafts.slots != END_SLOT).any():
        scores = tastes + torch.randn_like(tastes)
        actions.append(scores.masked_fill(~drafts.allowed(), -torch.inf).argmax(1))
        drafts.take(actions[-1])
    rows = torch.stack(actions, 1).tolist()
    return rows, [linearize(to_node(((a, 0) for a in row), ("dog",), LEXICON)) for row in rows]


def size(node):
    return 1 + sum(map(size, node.inputs))


def is_allowed(tree):
    drafts = Drafts(RULES, 1)
    for slot, value, _ in fillings(tree):
        assert drafts.slots.item() == slot
        is_label = isinstance(value, str)
        action = FIRST_LABEL + LABELS.index((SLOTS[slot].kind, value)) if is_label else value
        if not drafts.allowed()[0, action]:
            return False
        drafts.take(torch.tensor([action]))
    return drafts.slots.item() == END_SLOT


@pytest.mark.parametrize("seed", range(3))
def test_every_walk_of_allowed_actions_is_a_program(seed):
    rows, programs = random_programs(seed, count=1000)
    assert {action for row in rows for action in row} >= {*range(len(SHAPES)), SHARE}
    assert max(size(to_tree(program)) for program in programs) == MAX_STEPS


def test_every_program_is_a_walk_of_allowed_actions():
    assert all(is_allowed(to_tree(program)) for program in random_programs(3)[1])


def two_checks(filters):
    objects = Node(Operation.SELECT)
    for _ in range(filters):
        objects = Node(Operation.FILTER, concepts=("red",), inputs=(objects,))
    red = Node(Operation.VERIFY, concepts=("red",), inputs=(objects,))
    return Node(Operation.INTERSECT, inputs=(red, Node(Operation.EXIST, inputs=(objects,))))


def test_shared_objects_are_written_once_and_get_two_parents():
    tree = two_checks(filters=0)
    assert [step.value for step in fillings(tree)][-1] == SHARE
    assert [step.inputs for step in linearize(tree)] == [(1, 3), (2,), (), (2,)]
    assert is_allowed(tree)


def test_shared_objects_count_twice_towards_the_limit():
    assert (size(two_checks(13)), is_allowed(two_checks(13))) == (31, True)
    assert (size(two_checks(14)), is_allowed(two_checks(14))) == (33, False)
