"""The one spelling in which labels are stored and compared."""

from functools import lru_cache


@lru_cache(maxsize=1 << 17)
def tidy(label: str) -> str:
    """Lower case, with single spaces."""
    return " ".join(label.lower().split())
