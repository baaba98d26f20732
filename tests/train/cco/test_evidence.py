"""The ties to the whole scene, on a vocabulary that has two labels for one name."""

import pytest
import torch
from msgspec.structs import replace

from scenemill.schema.program import linearize
from scenemill.store.provenance import SceneLayout
from scenemill.train.reasoner.concepts.encoding import Encoder
from scenemill.train.reasoner.concepts.tabulate import build_table, tally
from scenemill.train.reasoner.modeling.base import RULED_OUT
from scenemill.train.reasoner.models import build_model, execute
from tests.train.cco.plain import PlainCco
from tests.train.reasoner import toy
from tests.train.reasoner.test_models import batch_of
from tests.train.reasoner.toy import BAG, CAT, node, select

# The column of `beach` is relabelled, so that toy scenes keep their size.
NAMES = tuple("bags" if name == "beach" else name for name in toy.VOCABULARY.classes.names)
VOCABULARY = replace(toy.VOCABULARY, classes=replace(toy.VOCABULARY.classes, names=NAMES))
TABLE = build_table(VOCABULARY, toy.ONTOLOGY, [tally(toy.QUESTIONS)])
WHAT_IS_RED = node("query", node("filter", select(), concepts="red"), attribute="name")


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    settings = toy.small_settings(tie_to_labels="scene", embedding_size=64)
    made = build_model(TABLE, settings, SceneLayout("symbolic", len(toy.LABELS), ""))
    made.start_from_words()
    return made.double()


def answer(model, tree, objects):
    programs = Encoder(TABLE).programs([linearize(tree)])
    scenes = batch_of([toy.scene("0", objects)])
    scenes.held.boxes[1:] = scenes.held.boxes[1].clone()  # all touch, so only labels decide
    (logits,) = execute(model, programs, scenes).logits
    plain = PlainCco(model, programs.steps, scenes).logits()
    torch.testing.assert_close(logits[logits > RULED_OUT / 2], plain[plain > RULED_OUT / 2])
    return TABLE.spellings[TABLE.answers[logits.argmax()].spelling]


@pytest.mark.parametrize(("label", "expected"), [("bag", "bag"), ("beach", "bags")])
def test_the_label_that_was_seen_spells_the_answer(model, label, expected):
    assert answer(model, WHAT_IS_RED, [("cat", "black"), (label, "red")]) == expected


@pytest.mark.parametrize(("other", "expected"), [("bag", "yes"), ("orange", "no")])
def test_a_relation_needs_its_object_to_be_there(model, other, expected):
    holds = node("verify_rel", CAT, BAG, concepts="holding")
    assert answer(model, holds, [("cat", "black"), (other, "red")]) == expected
