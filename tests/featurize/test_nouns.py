from scenemill.featurize.vocabulary import nouns


def test_the_tables_are_those_that_spacy_loads():
    from spacy.lookups import load_lookups

    names = ["lemma_index", "lemma_exc", "lemma_rules"]
    lookups = load_lookups("en", names)
    index, exceptions, rules = (lookups.get_table(name)["noun"] for name in names)
    assert nouns.lexicon() == (frozenset(index), exceptions, rules)
