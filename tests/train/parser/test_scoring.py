from scenemill.schema.program import Node, Operation
from scenemill.train.parser.scoring import Scorecard


def select(name):
    return Node(Operation.SELECT, concepts=(name,))


def either(first, second):
    sides = (Node(Operation.EXIST, inputs=(select(name),)) for name in (first, second))
    return Node(Operation.UNION, inputs=tuple(sides))


def choice(*options, attribute="color"):
    return Node(Operation.QUERY, attribute, options, inputs=(select("dog"),))


def scored(*pairs):
    card = Scorecard()
    for pair in pairs:
        card.add(*pair)
    return card


def test_only_the_strict_match_minds_the_order_of_options_and_sides():
    card = scored(
        (choice("red", "blue"), choice("red", "blue")),
        (choice("blue", "red"), choice("red", "blue")),
        (either("cat", "dog"), either("dog", "cat")),
        (either("cat", "cow"), either("dog", "cat")),
        (Node(Operation.EXIST), either("dog", "cat")),
        *[(None, either("dog", "cat"))] * 5,
    )
    shares = {"exact_match": 30, "strict_exact_match": 10, "well_formed": 40}
    assert card.shares() == {"questions": 10} | shares


def test_an_error_is_laid_at_the_gold_step_that_differs():
    card = scored(
        (either("zebra", "dog"), either("cat", "dog")),
        (choice("red", "blue", attribute="name"), choice("red", "blue")),
        (choice("red", "blue"), either("cat", "dog")),
    )
    counts = {name: {k: v for k, v in row.items() if v} for name, row in card.errors().items()}
    assert counts == {
        "select": {"steps": 5, "concept": 1},
        "exist": {"steps": 4},
        "union": {"steps": 2, "operation": 1},
        "query": {"steps": 1, "attribute": 1},
    }
