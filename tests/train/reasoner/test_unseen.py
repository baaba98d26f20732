"""Concepts that training never saw, in both reasoners."""

import numpy as np
import pytest
import torch

from scenemill.featurize.vocabulary.settings import WordVectorSettings
from scenemill.schema.errors import InputError
from scenemill.schema.program import linearize
from scenemill.train.checkpoint import History
from scenemill.train.reasoner.answering import Answerer
from scenemill.train.reasoner.saved import save_reasoner
from tests.train.reasoner import toy
from tests.train.reasoner.test_models import GOLD, new_model, shaken_model
from tests.train.reasoner.toy import node, select

pytestmark = pytest.mark.parametrize("model", ["cco", "fol"])
SCENE = toy.scene("0", [("bag", "red"), ("cat", "black"), ("goose", "orange")])


def answerer_of(reasoner, folder):
    save_reasoner(folder, reasoner.float(), History())
    return Answerer(folder)


def best_box(answerer, name):
    (trace,) = answerer.trace([linearize(node("exist", select(name)))], [SCENE])
    return np.argmax(trace.steps[1].scores)


def test_a_new_word_finds_the_object_that_its_vector_is_near(model, tmp_path):
    cat, goose = np.eye(2, 16) * 30
    vectors = {"cat": cat, "kitten": cat + 0.1, "goose": goose, "gosling": goose - 0.1}
    glove = tmp_path / "glove.txt"
    glove.write_text("".join(f"{w} {' '.join(map(str, v))}\n" for w, v in vectors.items()))
    words = WordVectorSettings(glove=glove)
    answerer = answerer_of(new_model(model=model, word_vectors=words), tmp_path)
    assert [best_box(answerer, name) for name in ("kitten", "gosling")] == [1, 2]

    glove.unlink()
    assert best_box(answerer, "kitten") == 1  # a word is looked up once
    answerer = Answerer(str(tmp_path))
    assert best_box(answerer, "cat") == 1
    with pytest.raises(InputError, match=r"glove\.txt: no such file, and a new word needs"):
        best_box(answerer, "kitten")


def test_a_new_compound_is_tied_to_its_last_word(model, tmp_path):
    answerer = answerer_of(new_model(model=model), tmp_path)
    assert [best_box(answerer, name) for name in ("tote bag", "wild goose")] == [0, 2]


def test_any_program_is_answered_alone_as_among_others(model, tmp_path):
    answerer = answerer_of(shaken_model(model=model), tmp_path)
    words = ["cat", "red", "holding", "okapi", "tote bag", "taller", "scene", "?", "é 猫"]
    programs = toy.random_programs(4, words=words, attributes=["name", "color", "mood"])
    scenes = [GOLD[index % len(GOLD)] for index in range(len(programs))]
    together = answerer.trace(programs, scenes)
    for program, scene, trace in zip(programs, scenes, together, strict=True):
        (alone,) = answerer.trace([program], [scene])
        assert trace.answer
        for step, other in zip(trace.steps, alone.steps, strict=True):
            torch.testing.assert_close(step.scores, other.scores, rtol=1e-4, atol=1e-4)
