import math

import pytest
import torch

from scenemill.train.fol.probability import IMPOSSIBLE, log_exists, log_not


def test_exists_is_one_minus_the_product_of_complements():
    assert log_exists(torch.tensor([0.5, 0.2]).log()).exp().item() == pytest.approx(0.6)


def test_rare_events_do_not_underflow():
    assert log_exists(torch.tensor([-300.0, -300.0])).item() == pytest.approx(-300 + math.log(2))


def test_not_is_accurate_at_both_ends():
    near_one, near_zero = log_not(torch.tensor([-1e-12, -30.0])).tolist()
    assert near_one == pytest.approx(math.log(1e-12))
    assert near_zero == pytest.approx(-math.exp(-30), rel=1e-5, abs=0)


@pytest.mark.parametrize("values", [[0.0, 0.0], [0.0, IMPOSSIBLE], [IMPOSSIBLE] * 2, [-200.0] * 2])
def test_gradients_are_finite_at_the_extremes(values):
    p = torch.tensor(values, requires_grad=True)
    (log_exists(p) + log_not(log_exists(p))).backward()
    assert p.grad.isfinite().all()
