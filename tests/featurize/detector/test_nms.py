import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import nms

from scenemill.featurize.detector.ops.nms import batched_nms


@given(
    seed=st.integers(0, 10_000),
    length=st.integers(1, 150),
    spread=st.sampled_from([1, 20, 300]),
    count=st.sampled_from([1, 5, 30, 200]),
)
def test_equals_torchvisions(seed, length, spread, count):
    torch.manual_seed(seed)
    corners = torch.rand(3, length, 2) * spread
    boxes = torch.cat([corners, corners + 5 + 15 * torch.rand(3, length, 2)], -1)
    usable = torch.rand(3, length) < torch.tensor([[1], [0.6], [0]])
    for own, mask, kept in zip(boxes, usable, batched_nms(boxes, usable, 0.4, count), strict=True):
        places = mask.nonzero()[:, 0]
        expected = places[nms(own[places], -places.float(), 0.4)][:count]
        assert kept.nonzero()[:, 0].tolist() == expected.tolist()


def test_a_chain_of_overlaps_keeps_every_second_box():
    boxes = torch.tensor([[[step, 0.0, step + 3, 1] for step in range(60)]])
    kept = batched_nms(boxes, torch.ones(1, 60).bool(), 0.4, 60)
    assert kept[0].tolist() == [True, False] * 30
