import json

from hypothesis import given
from hypothesis import strategies as st

from scenemill.featurize.vocabulary import (
    attribute_column,
    build_vocabulary,
    class_column,
    relation_column,
)
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.schema.vocabulary import NULL, UNKNOWN

NAMES = {"dogs": 5, "dog": 2, "a black dog": 1, "glass": 3, "glasses": 3, "yak": 1}


def test_the_commonest_lemmas_are_kept_in_a_stable_order():
    classes = build_vocabulary(NAMES, {}, {}, VocabularySettings(classes=5)).classes
    assert classes.names == (NULL, UNKNOWN, "dog", "glass", "glasses")
    assert classes.counts == (0, 1, 8, 3, 3)
    assert list(classes.surface_forms["dog"].items()) == [
        ("dogs", 5),
        ("dog", 2),
        ("a black dog", 1),
    ]
    assert [classes.column(name) for name in NAMES] == [2, 2, 2, 3, 4, 1]


def test_labels_that_training_never_saw_find_their_column():
    vocabulary = build_vocabulary(NAMES, {"wood": 2}, {"on": 1}, VocabularySettings())
    assert [class_column(vocabulary, name) for name in ("Two Yaks", "emu")] == [5, 1]
    assert attribute_column(vocabulary, "wooden") == 2
    assert relation_column(vocabulary, "is on a") == 2


def test_a_colour_in_a_name_counts_as_an_attribute():
    attributes = build_vocabulary(NAMES, {"black": 2}, {}, VocabularySettings()).attributes
    assert (attributes.names[2:], attributes.counts[2:]) == (("black",), (3,))


def test_aliases_share_a_column():
    synonyms = [("sofa", "couch", "settee")]
    vocabulary = build_vocabulary({"couches": 2, "sofa": 1}, {}, {}, VocabularySettings(), synonyms)
    assert vocabulary.classes.counts == (0, 0, 3)
    assert vocabulary.classes.surface_forms == {"sofa": {"couches": 2, "sofa": 1}}
    assert class_column(vocabulary, "settees") == 2


@given(st.dictionaries(st.sampled_from([*NAMES, "men", "man", "", "..."]), st.integers(1, 4)))
def test_counts_add_up_in_any_order(counts):
    settings = VocabularySettings(classes=4)
    vocabulary = build_vocabulary(counts, {}, {}, settings)
    assert vocabulary == build_vocabulary(dict(reversed(counts.items())), {}, {}, settings)
    totals = [0] * len(vocabulary.classes)
    for label, count in counts.items():
        totals[vocabulary.classes.column(label)] += count
    assert vocabulary.classes.counts == tuple(totals)


def test_our_lemmas_reach_faulty_published_columns(tmp_path):
    (tmp_path / "objects_vocab.txt").write_text("cooky\nvas\njean\nteeth\ntv,telly\ncap\n")
    (tmp_path / "attributes_vocab.txt").write_text("wooden\n")
    settings = VocabularySettings(published=tmp_path, classes=3)
    vocabulary = build_vocabulary({"a cookie": 2, "emu": 1}, {}, {"on": 1}, settings)
    assert vocabulary.classes.names == ("cooky", "vas", "jean", "teeth", "tv", "cap", NULL, UNKNOWN)
    assert vocabulary.classes.counts == (2, 0, 0, 0, 0, 0, 0, 1)
    labels = ["cookie", "vase", "jeans", "tooth", "tellies", "caps", "cape"]
    assert [class_column(vocabulary, label) for label in labels] == [0, 1, 2, 3, 4, 5, 7]
    assert attribute_column(vocabulary, "wood") == 0
    assert vocabulary.relations.names == (NULL, UNKNOWN, "on")


def test_the_real_published_lists_keep_their_columns(real_data):
    folder = real_data / "vocabulary/cco"
    published = json.loads((folder / "gqa_vocab_taxo.json").read_text())
    vocabulary = build_vocabulary({}, {}, {}, VocabularySettings(published=folder))
    assert (len(vocabulary.classes), len(vocabulary.attributes)) == (1313, 622)
    for labels, key in [(vocabulary.classes, "label2idx"), (vocabulary.attributes, "attr2idx")]:
        assert {name: column for column, name in enumerate(labels.names)} == published[key]
        assert {name: labels.column(name) for name in labels.names} == published[key]
    graphs = json.loads((real_data / "gqa-mini/sceneGraphs/train_sceneGraphs.json").read_text())
    names = {found["name"] for graph in graphs.values() for found in graph["objects"].values()}
    assert [name for name in names if class_column(vocabulary, name) == 1] == []


def test_the_real_bottom_up_lists_keep_their_ids(real_data):
    settings = VocabularySettings(published=real_data / "vocabulary/bottom-up")
    vocabulary = build_vocabulary({}, {}, {}, settings)
    assert vocabulary.classes.names[1600:] == vocabulary.attributes.names[400:] == (NULL, UNKNOWN)
    assert attribute_column(vocabulary, "grey") == 0
