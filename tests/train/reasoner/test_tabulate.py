import pytest

from scenemill.schema.program import linearize
from scenemill.store.examples import Column
from scenemill.train.reasoner.concepts.encoding import Encoder
from scenemill.train.reasoner.concepts.table import NONE, OTHER, UNKNOWN, Term
from scenemill.train.reasoner.concepts.tabulate import build_table, tally
from tests.train.reasoner import toy
from tests.train.reasoner.toy import BAG, CAT, TABLE, node

TERMS = [concept.term for concept in TABLE.concepts]


def spellings(kind, word):
    concept = TERMS.index(Term(kind, word))
    return {TABLE.spellings[a.spelling]: a.share for a in TABLE.answers if a.concept == concept}


def root(tree):
    return Encoder(TABLE).programs([linearize(tree)]).steps[0]


def test_answers_keep_the_spellings_of_training_answers_and_graphs():
    assert spellings("name", "cat") == pytest.approx({"cat": 0.45, "cats": 0.55})
    assert spellings("name", "goose") == pytest.approx({"geese": 6 / 7, "goose": 1 / 7})
    assert spellings("attribute", "wood") == {"wood": 0.5, "wooden": 0.5}
    assert spellings("relation", "to the right of") == {"right": 1}


@pytest.mark.parametrize(
    ("term", "column"),
    [
        (Term("name", "orange"), toy.VOCABULARY.classes.column("orange")),
        (Term("attribute", "orange"), toy.LABELS.index("orange", len(toy.VOCABULARY.classes))),
        (Term("attribute", "beach"), toy.LABELS.index("beach")),
        (Term("attribute", "larger"), toy.LABELS.index("large")),
        (Term("name", "animal"), -1),
        (Term("relation", "holding"), -1),
    ],
)
def test_a_concept_is_tied_to_the_column_of_its_sense(term, column):
    assert TABLE.concepts[TERMS.index(term)].columns == ((column,) if column >= 0 else ())


def test_a_hypernym_stands_for_its_hyponyms():
    animal = TABLE.concepts[TERMS.index(Term("name", "animal"))]
    assert {toy.LABELS[column]: share for column, share in animal.kin} == {"cat": 1, "goose": 1}
    assert TABLE.concepts[TERMS.index(Term("name", "cat"))].hypernyms == (TERMS.index(animal.term),)


@pytest.mark.parametrize(
    ("category", "words"), [("color", {"red", "black", "orange"}), ("place", {"beach"})]
)
def test_a_category_holds_what_the_ontology_and_the_answers_put_in_it(category, words):
    members = TABLE.members[TABLE.categories.index(category)]
    assert {TERMS[member].word for member in members} == words


def test_the_table_does_not_depend_on_sharding():
    tallies = [tally(toy.QUESTIONS[start::3]) for start in (2, 0, 1)]
    assert build_table(toy.VOCABULARY, toy.ONTOLOGY, tallies) == TABLE


@pytest.mark.parametrize(
    ("tree", "category"),
    [
        (node("verify", CAT, concepts="wooden"), "material"),
        (node("verify", CAT, concepts="shiny"), OTHER),
        (node("verify", CAT, concepts="left", attribute="hposition"), "hposition"),
        (node("query", CAT, concepts="red|mauve"), "color"),
        (node("query", CAT, concepts="red|wood"), OTHER),
        (node("query", CAT, attribute="flavor"), OTHER),
        (node("verify_rel", CAT, BAG, concepts="holding"), "<semantic>"),
        (node("verify_rel", CAT, BAG, concepts="juggling"), "<both>"),
        (node("query_rel", CAT, BAG, concepts=toy.SIDES), "<spatial>"),
    ],
)
def test_a_step_takes_its_category_from_the_ontology(tree, category):
    assert TABLE.categories[root(tree)[Column.CATEGORY]] == category


def test_the_shards_hold_an_unknown_option_as_a_catch_all():
    row = root(node("query", CAT, concepts="red|teal"))
    found = row[[Column.CONCEPT, Column.FIRST_OPTION, Column.SECOND_OPTION]]
    assert found.tolist() == [NONE, TERMS.index(Term("attribute", "red")), UNKNOWN]
