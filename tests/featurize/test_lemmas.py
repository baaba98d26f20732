import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenemill.featurize.vocabulary.lemmas import (
    attribute_lemma,
    name_colors,
    name_lemma,
    relation_lemma,
)
from scenemill.featurize.vocabulary.nouns import lexicon

LEMMATIZERS = (name_lemma, attribute_lemma, relation_lemma)


@pytest.mark.parametrize(
    ("label", "lemma"),
    [
        ("cookies", "cookie"),
        ("vases", "vase"),
        ("men", "man"),
        ("firemen", "fireman"),
        ("people", "person"),
        ("leaves", "leaf"),
        ("buses", "bus"),
        ("lenses", "lens"),
        ("crosses", "cross"),
        ("soles", "sole"),
        ("tvs", "tv"),
        ("skis", "ski"),
        ("t-shirts", "t-shirt"),
        ("smartphones", "smartphone"),
        ("wine glasses", "wine glass"),
        ("glasses of water", "glass of water"),
        ("tree trunks", "tree trunk"),
        ("slices of pizza", "slice of pizza"),
        ("bunch of bananas", "bunch of bananas"),
        ('  "The  Dogs." ', "dog"),
        ("three cats", "cat"),
        ("cat`s ears", "cat's ear"),
    ],
)
def test_spellings_of_a_name_join(label, lemma):
    assert name_lemma(label) == lemma


@pytest.mark.parametrize(
    "name",
    [
        *("vase", "lens", "bus", "grass", "gas", "canvas", "cactus", "building", "ottoman", "cola"),
        *("glasses", "sun glasses", "shorts", "jeans", "pants", "sweatpants", "scissors"),
        *("orange", "orange juice", "black bean", "blue jay", "light blue", "red and white"),
        *("four wheeler", "letter a", "a", "?"),
    ],
)
def test_a_lemma_is_left_alone(name):
    assert (name_lemma(name), name_colors(name)) == (name, ())


@pytest.mark.parametrize(
    ("label", "lemma", "colors"),
    [
        ("a Red shirt", "shirt", ("red",)),
        ("two dark grey cars", "car", ("dark gray",)),
        ("black and white cows", "cow", ("black", "white")),
        ("green/white tent", "tent", ("green", "white")),
        ("orange cones", "cone", ("orange",)),
        ("orange slices", "orange slice", ()),
        ("blue of the sky", "blue of the sky", ()),
    ],
)
def test_a_colour_moves_from_the_name_to_the_attributes(label, lemma, colors):
    assert (name_lemma(label), name_colors(label)) == (lemma, colors)


def test_attributes_are_not_nouns():
    kept = ["parked", "sitting", "lit", "jeans", "indoors", "light blue", "black and white"]
    assert list(map(attribute_lemma, kept)) == kept
    assert list(map(attribute_lemma, ["Wooden.", "light  grey"])) == ["wood", "light gray"]


def test_relations_lose_only_their_padding():
    labels = ["is ON a", "to the left of", "pulled by", "is"]
    assert list(map(relation_lemma, labels)) == ["on", "to the left of", "pulled by", "is"]


PIECES = ["the", "a", "two", "red", "light", "and", "of", "is", "dogs", "glasses", "wine", "s"]
LABELS = st.text() | st.lists(st.sampled_from([*PIECES, *"    .-/'"]), max_size=12).map("".join)


@given(LABELS)
def test_a_lemma_is_its_own_lemma_whatever_the_spacing(label):
    for lemmatize in LEMMATIZERS:
        lemma = lemmatize(label)
        assert lemmatize(lemma) == lemma == lemmatize(f" {label}\t")
        assert bool(lemma) == bool(label.strip())


def test_irregular_plurals_settle():
    lemmas = list(map(name_lemma, lexicon().exceptions))
    assert list(map(name_lemma, lemmas)) == lemmas


def test_lemmas_import_neither_spacy_nor_torch():
    code = (
        "import sys; from scenemill.featurize.vocabulary.lemmas import name_lemma;"
        "print(name_lemma('mice'), {'spacy', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "mouse set()\n"


@pytest.fixture(scope="module")
def number_flags(real_data):
    """GQA's own word on each name: Singular, Plural or Mass."""
    text = (real_data / "vocabulary/gqa-ontology/objects.txt").read_text()
    lines = [[field.strip() for field in line.split(",")] for line in text.splitlines()]
    return {name: set(fields) & set("SPM") for name, *fields in lines if name}


def test_no_real_singular_or_mass_name_is_damaged(number_flags):
    names = [name for name, flags in number_flags.items() if flags & set("SM")]
    wrongly_flagged = {"meatballs", "computer mouses", "cords", "wires"}
    assert len(names) == 1243
    assert {name for name in names if name_lemma(name) != name} == wrongly_flagged


def test_real_plurals_join_their_singulars(number_flags):
    plurals = [name for name, flags in number_flags.items() if flags == {"P"}]
    kept = {name for name in plurals if name_lemma(name) == name}
    assert (len(plurals), len(kept)) == (470, 19)
    stems = {name: name.removesuffix("es" if name.endswith("sses") else "s") for name in kept}
    # Two change their sense, and the key's `plier` is no English word.
    assert {name for name in kept if stems[name] in number_flags} == {"glasses", "trunks", "pliers"}
    for name in set(plurals) - kept:
        lemma = name_lemma(name)
        assert lemma in number_flags or lemma.split()[-1] in lexicon().nouns, name


def test_real_names_give_nearly_the_published_classes(real_data, number_flags):
    published = json.loads((real_data / "vocabulary/cco/gqa_vocab_taxo.json").read_text())
    ours = set(map(name_lemma, number_flags))
    assert (len(ours), len(ours & published["label2idx"].keys())) == (1327, 1294)
    attributes = published["attr2idx"].keys() - {"<NULL>", "<UNK>"}
    assert set(map(attribute_lemma, attributes)) == attributes


def test_every_raw_real_name_has_a_settled_lemma(real_data):
    names = (real_data / "visual-genome/raw_object_names.txt").read_text().splitlines()
    lemmas = [name_lemma(name) for name in names if name.strip()]
    assert len(names) == 82_827
    assert all(lemma and name_lemma(lemma) == lemma for lemma in lemmas)
