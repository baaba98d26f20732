import re

import pytest

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.parse.gqa import convert
from scenemill.schema.graph import Relation, SceneGraph, SceneObject
from scenemill.schema.question import GqaStep
from scenemill.schema.vocabulary import Ontology
from scenemill.train.fol.perfect import Problem, answer

OBJECTS = [
    ("sky", (0, 0, 100, 70), []),
    ("beach", (0, 60, 100, 100), ["sandy"]),
    ("woman", (5, 20, 25, 90), ["sitting"]),
    ("boy", (40, 30, 60, 70), []),
    ("people", (60, 10, 95, 60), ["sitting"]),
    ("hat", (5, 5, 20, 20), ["red", "wood"]),
    ("hats", (80, 85, 90, 95), ["blue"]),
    ("geese", (30, 80, 40, 90), ["white"]),
    ("dog", (70, 70, 95, 90), ["red", "small"]),
    ("bench", (0, 70, 30, 95), ["wooden", "green"]),
]
EDGES = [(2, "wearing", 5), (2, "to the left of", 3), (8, "in front of", 3)]
GRAPH = SceneGraph(
    "1",
    100,
    100,
    [SceneObject("", *fields) for fields in OBJECTS],
    [Relation(*edge) for edge in EDGES],
    location="outdoors",
    weather="cloudy",
)
ONTOLOGY = Ontology(
    dict.fromkeys(["red", "blue", "white", "green"], ("color",))
    | {"wood": ("material",), "sitting": ("pose",), "male": ("gender",), "female": ("gender",)},
    {"goose": ("animal",), "dog": ("animal",), "beach": ("place",)}
    | dict.fromkeys(["woman", "boy"], ("person",)),
    {},
)


def ask(gqa, text=""):
    """A step takes the one before, or with `[]` the first and the one before."""
    semantic = []
    for position, part in enumerate(gqa.split("; ")):
        operation, argument, two = re.fullmatch(r"([^:\[]*):? ?(.*?)(\[\d?\])?", part).groups()
        inputs = (int(two[1:-1] or 0), position - 1) if two else (position - 1,)
        semantic.append(GqaStep(operation, argument, () if operation == "select" else inputs))
    return answer([Problem(text, convert(semantic, name_lemma), GRAPH)], ONTOLOGY)[0]


@pytest.mark.parametrize(
    ("gqa", "expected"),
    [
        ("select: goose; exist", "yes"),
        ("select: cats; exist", "no"),
        ("select: dog; filter: not(red); exist", "no"),
        ("select: hat; filter: not(red); query: color", "blue"),
        ("select: animal; filter: white; query: name", "geese"),
        ("select: hat; filter: blue; query: name", "hats"),
        ("select: hat; filter: red; query: name", "hat"),
        ("select: this; filter: white; choose name: ducks|geese", "geese"),
        ("select: person; filter: sitting; query: name", "woman"),
        ("select: she; query: activity", "sitting"),
        ("select: he; query: name", "boy"),
        ("select: beach; query: 27", "sandy"),
        ("select: hat; filter hposition: right; query: color", "blue"),
        ("select: hat; filter vposition: top; query: color", "red"),
        ("select: person; filter vposition: middle; query: name", "boy"),
        ("select: dog; query: hposition", "right"),
        ("select: boy; verify hposition: left", "no"),
        ("select: woman; relate: _,wearing,o; query: name", "hat"),
        ("select: hat; relate: _,wearing,s; query: name", "woman"),
        ("select: woman; verify rel: hat,wearing,o", "yes"),
        ("select: woman; verify rel: hat,wearing,s", "no"),
        ("select: boy; choose rel: woman,to the right of|to the left of,s", "left"),
        ("select: boy; choose rel: dog,behind|in front of,s", "front"),
        ("select: dog; relate: _,same color,_; query: name", "hat"),
        ("select: dog; select: bench; same color[]", "no"),
        ("select: dog; select: bench; different color[]", "yes"),
        ("select: hat; select: bench; common[]", "material"),
        ("select: animal; same: type", "no"),
        ("select: hat; same: type", "yes"),
        ("select: woman; select: boy; same gender[]", "no"),
        ("select: woman; select: boy; choose younger[]", "boy"),
        ("select: woman; select: boy; choose older[]", "woman"),
        ("select: woman; select: boy; choose taller[]", "woman"),
        ("select: dog; select: goose; choose smaller[]", "geese"),
        ("select: dog; exist; select: cat; exist; or[1]", "yes"),
        ("select: dog; exist; select: cat; exist; and[1]", "no"),
        ("select: scene; query: place", "beach"),
        ("select: scene; query: weather", "cloudy"),
        ("select: scene; verify location: indoors", "no"),
        ("select: scene; choose location: indoors|outdoors", "outdoors"),
        ("select: furniture; filter: green; query: name", "bench"),
    ],
)
def test_answers(gqa, expected):
    assert ask(gqa) == expected


def test_a_material_is_answered_as_the_question_words_it():
    gqa = "select: bench; choose material: metal|wood"
    assert ask(gqa, "Is the bench metallic or wooden?") == "wooden"
    assert ask(gqa, "Is the bench made of metal or wood?") == "wood"
    assert ask("select: bench; query: material", "What is the wooden bench made of?") == "wood"
