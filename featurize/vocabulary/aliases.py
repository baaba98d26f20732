"""Which of an alias file's claims to believe.

Visual Genome's files were made by a stemmer and are noisy: they join `glasses` to `glass`, and
`on top of` to `above`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product

from scenemill.featurize.vocabulary.nouns import candidates
from scenemill.sources.vocabularies import Synonyms


def lemma_aliases(groups: Sequence[Synonyms], lemmatize: Callable[[str], str]) -> dict[str, str]:
    """Lemma -> the lemma that it joins, which is the first of its group.

    A lemma stays apart if it leads a group of its own or is claimed by two, so nothing chains. Two
    words that differ only in number are left to the lemmas.
    """
    leaders = {lemmatize(group[0]) for group in groups}
    claims: dict[str, set[str]] = defaultdict(set)
    for leader, *others in groups:
        for other in others:
            if not _differ_in_number(leader, other):
                claims[lemmatize(other)].add(lemmatize(leader))
    return {
        lemma: claimants.pop()
        for lemma, claimants in claims.items()
        if len(claimants) == 1 and lemma not in leaders
    }


def _differ_in_number(first: str, second: str) -> bool:
    pairs = product(first.split(" "), second.split(" "))
    return any(_is_plural_of(one, other) or _is_plural_of(other, one) for one, other in pairs)


def _is_plural_of(word: str, stem: str) -> bool:
    """As a stemmer would have it, to which `pass` is a plural of `pas`."""
    return word != stem and (word == stem + "s" or stem in candidates(word))
