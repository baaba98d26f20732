import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import nms

from scenemill.featurize.detector.inference.selection import select_boxes
from scenemill.featurize.detector.ops.boxes import take
from scenemill.featurize.detector.settings import BoxSelection


def loop_over_classes(scores, boxes, selection):
    best, classes = torch.zeros(len(scores)), scores.argmax(1)
    for column, own in enumerate(scores.T):
        for region in nms(boxes[column], own, selection.nms_threshold):
            if own[region] > best[region]:
                best[region], classes[region] = own[region], column
    passing = int((best > selection.score_threshold).sum())
    count = min(max(passing, selection.min_boxes), selection.max_boxes)
    regions = best.argsort(descending=True, stable=True)[:count]
    return regions.tolist(), classes[regions].tolist(), best[regions].tolist()


@given(
    seed=st.integers(0, 10_000),
    sharpness=st.sampled_from([0.1, 2, 8]),
    spread=st.sampled_from([2, 30, 200]),
    limits=st.sampled_from([(1, 3), (4, 4), (3, 12), (15, 15), (2, 100), (30, 30)]),
    threshold=st.sampled_from([0, 0.02, 0.2, 0.9]),
)
def test_equals_a_plain_loop_over_classes(seed, sharpness, spread, limits, threshold):
    torch.manual_seed(seed)
    scores = (torch.randn(3, 20, 9) * sharpness).softmax(2)
    scores[..., 4] = 0
    corners = torch.rand(3, 1, 20, 2) * spread + torch.rand(3, 9, 20, 2) * 4
    boxes = torch.cat([corners, corners + 10 + 10 * torch.rand(3, 9, 20, 2)], -1)
    lengths = [20, 13, 1]
    valid = torch.arange(20) < torch.tensor(lengths)[:, None]
    selection = BoxSelection(min_boxes=limits[0], max_boxes=limits[1], score_threshold=threshold)

    kept = select_boxes(scores, valid, lambda classes: take(boxes, classes), selection)

    for image, (length, count) in enumerate(zip(lengths, kept.counts, strict=True)):
        expected = loop_over_classes(scores[image, :length], boxes[image, :, :length], selection)
        assert tuple(part[image, :count].tolist() for part in kept[:3]) == expected


def test_classes_that_cannot_matter_are_not_decoded():
    scores = torch.full((1, 2, 1000), 1e-4)
    scores[0, 0, 7], scores[0, 1, 500] = 0.9, 0.8
    asked = []

    def boxes_of(classes):
        asked.append(classes.tolist())
        return torch.tensor([0.0, 0, 9, 9]).expand(*classes.shape, 2, 4)

    kept = select_boxes(scores, torch.ones(1, 2).bool(), boxes_of, BoxSelection(min_boxes=2))
    assert asked == [[[7, 500]]]
    assert kept.classes.tolist() == [[7, 500]]
