"""Which columns of a symbolic scene speak for a concept."""

from collections import defaultdict

from scenemill.featurize.vocabulary import attribute_column, class_column
from scenemill.featurize.vocabulary.lemmas import attribute_lemma, name_lemma
from scenemill.schema.spellings import COMPARATIVES
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Ontology, Vocabulary
from scenemill.train.fol.implied import GENDERS, implied_attributes
from scenemill.train.reasoner.concepts.table import Term, head_word

BROADER = 0.3
"""How much a `person` counts as a man, or a `table` as a coffee table."""


class LabelIndex:
    """A vocabulary's columns by term. Published lists may have two for one: `man` and `men`."""

    def __init__(self, vocabulary: Vocabulary, ontology: Ontology) -> None:
        self._vocabulary, self._hypernyms = vocabulary, ontology.hypernyms
        self._own: dict[Term, set[int]] = defaultdict(set)
        self._narrower: dict[Term, set[int]] = defaultdict(set)
        for column, label in _named(vocabulary.classes, 0):
            name = name_lemma(label)
            self._own[Term("name", name)].add(column)
            kinds = {name, head_word(name)}
            kinds |= {hypernym for kind in kinds for hypernym in self._hypernyms.get(kind, ())}
            implied = implied_attributes(kinds)
            kinds |= {pronoun for pronoun, gender in GENDERS.items() if gender in implied}
            for kind in kinds:
                self._narrower[Term("name", kind)].add(column)
            for attribute in implied:
                self._narrower[Term("attribute", attribute)].add(column)
        for column, label in _named(vocabulary.attributes, len(vocabulary.classes)):
            attribute = attribute_lemma(label)
            self._own[Term("attribute", attribute)].add(column)
            self._narrower[Term("attribute", head_word(attribute))].add(column)

    def columns(self, term: Term) -> tuple[int, ...]:
        """Labels of the term's own kind, else of the other: the place `beach` is a class."""
        word = term.word
        if term.kind == "attribute" and word in COMPARATIVES:
            word = COMPARATIVES[word].more
        vocabulary, first = self._vocabulary, len(self._vocabulary.classes)
        classes = self._own[Term("name", word)] | _known(
            vocabulary.classes, class_column(vocabulary, word), 0
        )
        attributes = self._own[Term("attribute", word)] | _known(
            vocabulary.attributes, attribute_column(vocabulary, word), first
        )
        found = {"name": classes or attributes, "attribute": attributes or classes}
        return tuple(sorted(found.get(term.kind, ())))

    def kin(self, term: Term) -> tuple[tuple[int, float], ...]:
        """Other labels that an object of this concept may carry, and how much each counts."""
        if term.kind not in ("name", "attribute"):
            return ()
        hypernyms = self._hypernyms.get(term.word, ()) if term.kind == "name" else ()
        shares: dict[int, float] = {}
        for word in (*hypernyms, head_word(term.word)):
            shares |= dict.fromkeys(self._own[Term(term.kind, word)], BROADER)
        shares |= dict.fromkeys(self._narrower[term], 1.0)
        own = self.columns(term)
        return tuple(sorted(item for item in shares.items() if item[0] not in own))


def _named(labels: Labels, first: int) -> list[tuple[int, str]]:
    return [item for item in enumerate(labels.names, first) if item[1] not in (NULL, UNKNOWN)]


def _known(labels: Labels, column: int, first: int) -> set[int]:
    return set() if labels.names[column] == UNKNOWN else {first + column}
