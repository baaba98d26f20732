"""The logic with the perfect oracle. reasoner/test_models.py compares it with the formulas."""

import pytest

from scenemill.schema.graph import Relation, SceneGraph, SceneObject
from scenemill.schema.vocabulary import Ontology
from scenemill.train.fol.perfect import Problem, answer
from tests.train.reasoner.toy import random_programs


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
