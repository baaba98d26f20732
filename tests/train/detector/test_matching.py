import torch
from detectron2.modeling.matcher import Matcher
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou

from scenemill.train.detector.matching import Matches, match_anchors, match_regions, sample


def random_boxes(*shape):
    corners = torch.rand(*shape, 2) * 30
    return torch.cat([corners, corners + 10 + torch.rand(*shape, 2) * 20], -1)


@given(st.integers(0, 1000))
def test_matches_equal_detectron2s_whatever_the_padding(seed):
    torch.manual_seed(seed)
    boxes, objects, counts = random_boxes(200), random_boxes(3, 5), (5, 2, 0)
    objects *= (torch.arange(5) < torch.tensor(counts)[:, None])[..., None]
    cases = (
        (match_anchors(boxes, objects), Matcher([0.3, 0.7], [0, -1, 1], True)),
        (
            match_regions(boxes.expand(3, -1, -1), torch.ones(3, 200).bool(), objects),
            Matcher([0.5], [0, 1]),
        ),
    )
    for ours, matcher in cases:
        for image, count in enumerate(counts):
            matched, labels = matcher(box_iou(objects[image, :count], boxes))
            assert ours.foreground[image].equal(labels == 1)
            assert ours.background[image].equal(labels == 0)
            assert ours.objects[image][labels == 1].equal(matched[labels == 1])


@given(st.lists(st.sampled_from([-1, 0, 1]), min_size=1, max_size=40))
def test_a_sample_fills_its_quotas_with_the_foreground_first(kinds):
    torch.manual_seed(0)
    labels = torch.tensor([kinds])
    indexes, foreground, valid = sample(Matches(labels, labels == 1, labels == 0), 12, 3)
    positives = min(kinds.count(1), 3)
    expected = [1] * positives + [0] * min(kinds.count(0), 12 - positives)
    assert labels[0, indexes[valid]].tolist() == expected
    assert foreground[valid].tolist() == expected
