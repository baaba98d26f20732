"""Which labels a lemma joins into one, for the user to look at."""

from collections.abc import Mapping

from msgspec import Struct

_LARGEST, _SPELLINGS = 3, 4


class Joins(Struct):
    """So many labels became so many lemmas. `largest` gives a few lemmas' commonest labels."""

    labels: int
    lemmas: int
    largest: dict[str, list[str]]

    def __str__(self) -> str:
        largest = "; ".join(f"{lemma} = {' + '.join(own)}" for lemma, own in self.largest.items())
        return f"{self.labels:,} into {self.lemmas:,}, such as {largest}"


def joins_of(forms: Mapping[str, Mapping[str, int]]) -> Joins | None:
    """From the uses of each lemma's labels. A join is as large as the uses of its rarer labels."""
    joined = {lemma: uses for lemma, uses in forms.items() if len(uses) > 1}
    if not joined:
        return None
    ranked = sorted(
        joined, key=lambda key: (max(joined[key].values()) - sum(joined[key].values()), key)
    )
    largest = {
        lemma: sorted(uses, key=lambda label: (-uses[label], label))[:_SPELLINGS]
        for lemma in ranked[:_LARGEST]
        for uses in [joined[lemma]]
    }
    return Joins(sum(map(len, joined.values())), len(joined), largest)
