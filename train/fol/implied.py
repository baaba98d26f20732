"""Attributes that a name implies. Graphs do not say that a boy is young, but questions ask."""

from scenemill.featurize.vocabulary.nouns import words

GENDERS = {"he": "male", "she": "female"}
_BEARERS = {
    "male": words("man boy guy gentleman father son brother husband groom policeman businessman"),
    "female": words("woman girl lady mother daughter sister wife bride waitress"),
    "young": words("baby toddler child kid boy girl teenager"),
    "old": words("man woman guy gentleman lady adult father mother"),
    "healthy": words("fruit vegetable salad nut"),
    "unhealthy": words("dessert candy pastry") | {"fast food", "baked good"},
}


def implied_attributes(kinds: set[str]) -> list[str]:
    """`kinds` are an object's lemma and its hypernyms."""
    return [attribute for attribute, names in _BEARERS.items() if not names.isdisjoint(kinds)]
