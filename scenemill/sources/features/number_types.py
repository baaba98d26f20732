"""Tells which floats a run of bytes holds. A TSV does not say, and any of them would decode."""

import numpy as np

_FEWEST = 16  # different values, below which the bytes prove nothing


def float_type(data: bytes) -> str:
    """`<f2`, `<f8`, or else the layouts' own `<f4`.

    Neighbouring numbers have like signs and exponents. So do both halves of a float32 only if it
    is really two float16. Neighbouring float32 do not if they are the halves of a float64.
    """
    if len(data) % 4:
        return "<f2"
    if _likeness(np.frombuffer(data, "<u2").reshape(-1, 2)) > 0.6:
        return "<f2"
    if len(data) % 8 == 0:
        pairs = np.frombuffer(data, "<u4").reshape(-1, 2)
        # A sparse vector may have its few numbers in odd columns by chance.
        if np.count_nonzero(pairs[:, 1]) > len(pairs) / 8 and _likeness(pairs) < 0.3:
            return "<f8"
    return "<f4"


def _likeness(pairs: np.ndarray) -> float:
    """How far the top six bits of the two columns are spread alike, from 0 to 1; NaN if unknown."""
    if len(np.unique(pairs[:, 1])) < _FEWEST:
        return np.nan
    tops = (column[column > 0] >> (8 * pairs.itemsize - 6) for column in pairs.T)
    low, high = (np.bincount(top, minlength=64) for top in tops)
    return float(np.minimum(low / max(int(low.sum()), 1), high / high.sum()).sum())
