from itertools import permutations

import pytest

from scenemill.schema.program import Node, Operation, linearize
from scenemill.schema.question import ProgramQuestion


class Ask:
    """Synthetic questions of four kinds."""

    def __call__(self, text, tree):
        return ProgramQuestion(text, "1", text, "", linearize(tree))

    @staticmethod
    def select(name):
        return Node(Operation.SELECT, concepts=(name,))

    def color(self, name, said=None):
        tree = Node(Operation.QUERY, "color", inputs=(self.select(name),))
        return self(f"What color is the {said or name}?", tree)

    def choice(self, name, first, second):
        tree = Node(Operation.QUERY, "color", (first, second), inputs=(self.select(name),))
        return self(f"Is the {name} {first} or {second}?", tree)

    def both(self, name, first, second):
        objects = (self.select(name),)
        sides = tuple(Node(Operation.VERIFY, "", (c,), inputs=objects) for c in (first, second))
        tree = Node(Operation.INTERSECT, inputs=sides)
        return self(f"Does the {name} look {first} and {second}?", tree)

    def near(self, first, second):
        inputs = (self.select(first), self.select(second))
        tree = Node(Operation.VERIFY_REL, concepts=("near",), inputs=inputs)
        return self(f"Is the {first} near the {second}?", tree)

    def many(self):
        names = ["dog", "cup", "coffee table", "tree", "fire truck", "hat", "soccer ball"]
        colors = list(permutations(["red", "blue", "white"], 2))
        return [
            *(self.color(name) for name in names),
            *(self.near(*pair) for pair in permutations(names, 2)),
            *(ask(n, *pair) for ask in (self.choice, self.both) for n in names for pair in colors),
        ]


@pytest.fixture(scope="session")
def ask():
    return Ask()
