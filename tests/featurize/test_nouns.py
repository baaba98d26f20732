import pytest

from scenemill.featurize import nouns
from scenemill.schema.errors import InputError


def test_the_tables_are_those_that_spacy_loads():
    import spacy

    lookups = spacy.load(nouns.MODEL).get_pipe("lemmatizer").lookups
    index, exceptions, rules = nouns.lexicon()
    assert index == set(lookups.get_table("lemma_index")["noun"])
    assert exceptions == lookups.get_table("lemma_exc")["noun"]
    assert rules == lookups.get_table("lemma_rules")["noun"]


def test_a_missing_model_is_named(monkeypatch):
    monkeypatch.setattr(nouns, "MODEL", "en_absent_model")
    with pytest.raises(InputError, match="spacy download en_absent_model"):
        nouns.lexicon.__wrapped__()
