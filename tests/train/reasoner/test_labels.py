import pytest

from scenemill.featurize.vocabulary import build_vocabulary
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.schema.vocabulary import Ontology
from scenemill.train.reasoner.concepts.labels import BROADER, LabelIndex
from scenemill.train.reasoner.concepts.table import Term

ONTOLOGY = Ontology({}, {"man": ("person",), "girl": ("person",)}, {})


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    (folder / "objects_vocab.txt").write_text("man\nmen\ngirl\nperson\ntable\ncoffee table\n")
    (folder / "attributes_vocab.txt").write_text("blue\nlight blue\n")
    vocabulary = build_vocabulary({}, {}, {}, VocabularySettings(published=folder))
    labels = vocabulary.classes.names + vocabulary.attributes.names
    index = LabelIndex(vocabulary, ONTOLOGY)
    return lambda term: (
        {labels[column] for column in index.columns(term)},
        {labels[column]: share for column, share in index.kin(term)},
    )


@pytest.mark.parametrize(
    ("kind", "word", "own", "kin"),
    [
        ("name", "man", {"man", "men"}, {"person": BROADER}),
        ("name", "person", {"person"}, {"man": 1, "men": 1, "girl": 1}),
        ("name", "she", set(), {"girl": 1}),
        ("name", "table", {"table"}, {"coffee table": 1}),
        ("name", "picnic table", set(), {"table": BROADER}),
        ("attribute", "blue", {"blue"}, {"light blue": 1}),
        ("attribute", "young", set(), {"girl": 1}),
        ("relation", "by the table", set(), {}),
    ],
)
def test_the_labels_that_speak_for_a_concept(tied, kind, word, own, kin):
    assert tied(Term(kind, word)) == (own, kin)
