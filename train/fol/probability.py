"""The connectives and quantifiers, on log-probabilities. `and` is `+` and `for all` is a sum."""

import math

import torch
from torch import Tensor

IMPOSSIBLE = -1e4
"""What padding holds. It is finite, so that no gradient is NaN."""

_FLOOR = IMPOSSIBLE / 10  # above any sum of padding, which so leaves no trace
_CERTAIN = -1e-20
_RARE = -16.0


def log_not(p: Tensor) -> Tensor:
    """log(1 - exp(p)), accurate at both ends."""
    half = -math.log(2)
    likely = torch.log(-torch.expm1(p.clamp(half, _CERTAIN)))
    unlikely = torch.log1p(-torch.exp(p.clamp(max=half)))
    return torch.where(p > half, likely, unlikely)


def log_exists(p: Tensor, dim: int = -1) -> Tensor:
    """The log-probability that at least one of the independent events along `dim` happens."""
    # For rare events the product of complements rounds to 1, and their sum is as good.
    total = torch.logsumexp(p, dim)
    return torch.where(total < _RARE, total.clamp(min=_FLOOR), log_not(log_not(p).sum(dim)))
