import torch
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.proposal_generator import RPN
from detectron2.structures import Boxes, ImageList, Instances
from detectron2.utils.events import EventStorage
from torch.nn.functional import cross_entropy

from scenemill.featurize.detector.modeling.rpn import ProposalNetwork
from scenemill.train.detector.losses import attribute_loss, proposal_losses


def test_attribute_loss_averages_within_a_box_and_skips_boxes_without_any():
    logits = torch.tensor([[1.0, 2, 3], [0, 5, 1], [9, 0, 0]])
    attributes = torch.tensor([[0, 2], [1, -1], [-1, -1]])
    first = cross_entropy(logits[[0, 0]], torch.tensor([0, 2]))
    second = cross_entropy(logits[1], torch.tensor(1))
    torch.testing.assert_close(attribute_loss(logits, attributes), (first + second) / 2)
    assert attribute_loss(logits[2:], attributes[2:]) == 0


def test_proposal_losses_equal_detectron2s():
    """With fewer anchors than a sample holds, neither side has a choice to make."""
    torch.manual_seed(0)
    ours, maps = ProposalNetwork(4, [16], (24, 40)), torch.randn(2, 4, 4, 6) * 100
    objects = torch.tensor([[[5.0, 5, 40, 30], [50, 20, 90, 60]], [[20, 10, 60, 50], [0, 0, 0, 0]]])
    theirs = RPN(
        in_features=["map"],
        head=ours.head,
        anchor_generator=ours.anchors,
        anchor_matcher=Matcher([0.3, 0.7], [0, -1, 1], True),
        box2box_transform=ours.transform,
        batch_size_per_image=256,
        positive_fraction=0.5,
        pre_nms_topk=(9, 9),
        post_nms_topk=(9, 9),
    )
    truth = [Instances((64, 96), gt_boxes=Boxes(boxes)) for boxes in (objects[0], objects[1, :1])]
    with EventStorage():
        _, expected = theirs(ImageList(maps, [(64, 96)] * 2), {"map": maps}, truth)

    losses = proposal_losses(ours([maps]), objects, ours.transform)

    torch.testing.assert_close(losses["objectness"], expected["loss_rpn_cls"])
    torch.testing.assert_close(losses["proposal_box"], expected["loss_rpn_loc"])
