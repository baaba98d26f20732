"""The one spelling in which labels are stored and compared."""

import unicodedata
from functools import lru_cache


@lru_cache(maxsize=1 << 17)
def tidy(label: str) -> str:
    """Lower case, with single spaces and one encoding of each letter."""
    return " ".join(unicodedata.normalize("NFKC", label).lower().split())


def single_spaced(label: str) -> str:
    """As it was written, but for stray spaces."""
    return " ".join(label.split())
