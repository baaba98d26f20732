from scenemill.featurize.vocabulary.aliases import lemma_aliases
from scenemill.featurize.vocabulary.lemmas import name_lemma, relation_lemma
from scenemill.featurize.vocabulary.nouns import lexicon
from scenemill.sources.vocabularies import read_synonyms


def test_synonyms_join_their_leader():
    groups = [("sofas", "couches", "a settee")]
    assert lemma_aliases(groups, name_lemma) == {"couch": "sofa", "settee": "sofa"}


def test_number_is_left_to_the_lemmas():
    groups = [("glass", "glasses"), ("cooky", "cookies"), ("len", "lens"), ("shorts", "short")]
    assert lemma_aliases([*groups, ("pant", "pants are")], name_lemma) == {}


def test_nothing_chains():
    groups = [("ship", "boat"), ("boat", "canoe"), ("bat", "club"), ("disco", "club")]
    assert lemma_aliases(groups, name_lemma) == {"canoe": "boat"}


def test_the_real_files_merge_no_word_and_no_two_relations(real_data):
    folder = real_data / "visual-genome"
    names = lemma_aliases(read_synonyms(folder / "object_alias.txt"), name_lemma)
    assert names["dog is"] == "dog"
    assert not names.keys() & (lexicon().nouns | {"glasses", "jeans", "shorts"})
    relations = lemma_aliases(read_synonyms(folder / "relationship_alias.txt"), relation_lemma)
    assert relations
    assert all(leader in alias for alias, leader in relations.items())
