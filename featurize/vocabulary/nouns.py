"""The singular of an English noun, decided by the WordNet tables of spaCy's lemmatizer.

spaCy's tagger guesses badly on a bare label, and its lemmatizer takes the first candidate
(`cooky`, `vas`). So the tables are used without either, which also spares importing spaCy.
"""

import gzip
import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple


def words(text: str) -> frozenset[str]:
    """A word list, written as running text."""
    return frozenset(text.split())


# No singular, or one that means something else.
_PLURAL_ONLY = words("""
    bermudas boxers breeches briefs capris chaps clothes coveralls dungarees fatigues jeans khakis
    knickers leggings overalls pajamas panties pants pyjamas scrubs shorts slacks tights trousers
    trunks
    bifocals binoculars eyeglasses glasses goggles spectacles sunglasses earmuffs headphones
    clippers pliers scissors shears tongs tweezers
    belongings bleachers electronics goods graphics greens grits groceries leftovers
    outdoors outskirts rapids remains stairs surroundings woods
""")
_PLURAL_ONLY_ENDINGS = ("glasses", "pants", "shorts", "jeans", "clothes", "stairs")
# Singulars that WordNet lacks, or that look like the plural of another of its words.
_SINGULARS = words("""
    adidas atlas biceps christmas gas lens media mercedes news ramen series species texas thermos
""")
# Plurals that the tables get wrong.
_IRREGULAR = {
    "axes": "axe",
    "bikers": "biker",
    "chilies": "chili",
    "chillies": "chilli",
    "hoodies": "hoodie",
    "lenses": "lens",
    "men": "man",
    "onesies": "onesie",
    "people": "person",
    "selfies": "selfie",
    "taxis": "taxi",
    "teeth": "tooth",
}
_SIBILANT_PLURALS = ("ches", "shes", "sses", "xes", "zzes")


class Lexicon(NamedTuple):
    """What spaCy knows of English nouns."""

    nouns: frozenset[str]
    exceptions: dict[str, list[str]]
    rules: list[list[str]]  # an ending, and what takes its place


@cache
def lexicon() -> Lexicon:
    """Reads the tables from spaCy's data package, which unlike its models is on PyPI."""
    folder = files("spacy_lookups_data") / "data"
    index, exceptions, rules = (
        json.loads(gzip.decompress((folder / f"en_lemma_{name}.json.gz").read_bytes()))["noun"]
        for name in ("index", "exc", "rules")
    )
    return Lexicon(frozenset(index), exceptions, rules)


def singular(word: str) -> str:
    """The singular of a lower-case word, or the word itself if it has none of the same sense."""
    if word in _PLURAL_ONLY or word in _SINGULARS:
        return word
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    index = lexicon().nouns
    if word in index and _looks_singular(word):
        return word
    shortest = 3 if word in index else 2  # tvs is a plural of tv, but vas is not one of va
    known = (stem for stem in candidates(word) if len(stem) >= shortest and stem in index)
    return next(known, None) or _guess_singular(word)


def candidates(word: str) -> list[str]:
    """All that spaCy's tables say the word may be the plural of, the likeliest first."""
    _, exceptions, rules = lexicon()
    if word.endswith("ss"):
        return []
    regular = [word.removesuffix(old) + new for old, new in rules if word.endswith(old)]
    listed = exceptions.get(word, [])
    if word.endswith((*_SIBILANT_PLURALS, "ves")):
        return listed + regular[::-1]  # leaf before leave, cross before crosse
    return regular + listed  # cookie before cooky, sole before sol


def plural_of(name: str) -> str | None:
    """The plural that the regular rules give a name, unless it is a plural already."""
    if name.endswith("s") and name.rpartition(" ")[2] not in lexicon().nouns:
        return None
    if name.endswith(("s", "x", "ch", "sh")):
        return name + "es"
    if name.endswith("y") and not name.endswith(("ay", "ey", "oy", "uy")):
        return name[:-1] + "ies"
    return name + "s"


def _looks_singular(word: str) -> bool:
    return not word.endswith("s") or word.endswith(("ss", "us", "is"))


def _guess_singular(word: str) -> str:
    """For words that WordNet lacks."""
    stem, hyphen, last = word.rpartition("-")
    if hyphen:
        return stem + hyphen + singular(last)
    known = word in lexicon().nouns
    if known or _looks_singular(word) or len(word) < 4 or not word.isalpha():
        return word
    if word.endswith(_PLURAL_ONLY_ENDINGS):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(_SIBILANT_PLURALS) else word[:-1]
