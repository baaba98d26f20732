"""The ontology as read from files, and the rules that it shares with a mined one."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from scenemill.featurize.vocabulary.lemmas import attribute_lemma, name_lemma, relation_lemma
from scenemill.featurize.vocabulary.nouns import words
from scenemill.io.files import read_json
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Ontology, RelationType
from scenemill.sources.gqa.ontology import FILES, GqaOntology, read_gqa_ontology
from scenemill.store.tables import ONTOLOGY

# GQA's files give a name one category, and do not say how the categories nest.
_BROADER_CATEGORIES = {
    "animal": ("bird",),
    "baked good": ("pastry",),
    "container": ("bottle",),
    "food": ("baked good", "dessert", "fast food", "fruit", "meat", "vegetable"),
    "place": ("road", "room"),
    "plant": ("tree",),
    "tableware": ("utensil",),
}
_PLACES = words("""
    above across against along alongside around at atop behind below beneath beside between beyond
    by down in inside into near next on outside over past through toward towards under underneath
    within
""")
_PREPOSITIONS = _PLACES | words("close of to with")
_NO_PLACE = words("covered looking pointing smiling staring talking typing wrapped")
"""Verbs whose preposition brings in something other than where the subject is."""


def read_ontology(folder: Path) -> Ontology:
    """From a folder with GQA's three files, or with the ontology.json of a run."""
    if (folder / ONTOLOGY).is_file():
        return read_json(folder / ONTOLOGY, Ontology)
    if not all((folder / name).is_file() for name in FILES):
        raise InputError(f"{folder}: expected a folder with {ONTOLOGY}, or {', '.join(FILES)}")
    return _from_gqa(read_gqa_ontology(folder))


def relation_type(relation: str) -> RelationType:
    """A preposition or a comparison is spatial, a verb semantic, and `sitting on` both."""
    first, *rest = relation.split(" ")
    if first in _PREPOSITIONS or rest == ["than"]:
        return "spatial"
    names_agent = rest == ["by"] and not first.endswith("ing")
    return "semantic" if names_agent or first in _NO_PLACE or _PLACES.isdisjoint(rest) else "both"


def close_hypernyms(pairs: Iterable[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
    """From (name, hypernym) pairs, surest first, each name's hypernyms, nearest first.

    A pair that would close a cycle is left out.
    """
    parents: dict[str, list[str]] = defaultdict(list)
    for name, hypernym in pairs:
        if name != hypernym and name not in _ancestors(hypernym, parents):
            parents[name].append(hypernym)
    return {name: _ancestors(name, parents) for name in sorted(parents)}


def _ancestors(name: str, parents: dict[str, list[str]]) -> tuple[str, ...]:
    found = [name]
    for known in found:
        found.extend(parent for parent in parents.get(known, ()) if parent not in found)
    return tuple(found[1:])


def _from_gqa(files: GqaOntology) -> Ontology:
    categories: dict[str, tuple[str, ...]] = {}
    for attribute, names in files.attributes.items():
        lemma = attribute_lemma(attribute)
        if names:
            categories[lemma] = tuple(dict.fromkeys([*categories.get(lemma, ()), *names]))
    pairs = [(kind, broader) for broader, kinds in _BROADER_CATEGORIES.items() for kind in kinds]
    pairs += [
        (name_lemma(name), name_lemma(category))
        for name, names in files.objects.items()
        for category in names
    ]
    relation_types: dict[str, RelationType] = {
        relation_lemma(relation): relation_type(relation) if kind.endswith("verb") else "spatial"
        for relation, kind in files.relations.items()
    }
    return Ontology(categories, close_hypernyms(pairs), relation_types)
