"""The connectives and quantifiers, on log-probabilities. `and` is `+` and `for all` is a sum."""

import math
from typing import Any

import torch
from torch import Tensor

IMPOSSIBLE = -1e4
"""What padding holds. It is finite, so that no gradient is NaN."""

_FLOOR = IMPOSSIBLE / 10  # above any sum of padding, which so leaves no trace
_CERTAIN = -1e-20
_NEGLIGIBLE = -80.0  # below it, exp leaves the normal floats and is many times slower
_RARE = -16.0


class _Not(torch.autograd.Function):
    """Both ends have one derivative, which takes a quarter of the work that autograd would do."""

    @staticmethod
    def forward(context: Any, p: Tensor) -> Tensor:
        p = p.clamp(_NEGLIGIBLE, _CERTAIN)
        result = torch.where(p > -math.log(2), p.expm1().neg_().log_(), p.exp().neg_().log1p_())
        context.save_for_backward(p, result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        p, result = context.saved_tensors
        return (p - result).exp_().mul_(gradient).neg_()


def log_not(p: Tensor) -> Tensor:
    """log(1 - exp(p)), accurate at both ends."""
    return _Not.apply(p)


def log_exists(p: Tensor, dim: int = -1) -> Tensor:
    """The log-probability that at least one of the independent events along `dim` happens."""
    # For rare events the product of complements rounds to 1, and their sum is as good.
    total = torch.logsumexp(p, dim)
    return torch.where(total < _RARE, total.clamp(min=_FLOOR), log_not(log_not(p).sum(dim)))
