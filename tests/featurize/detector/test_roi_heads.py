from copy import deepcopy

import pytest
import torch
from detectron2.layers import Conv2d, FrozenBatchNorm2d
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes
from hypothesis import given
from hypothesis import strategies as st

from scenemill.featurize.detector.inference.fusing import fuse_convolutions
from scenemill.featurize.detector.modeling.folding import (
    fold_norms,
    fold_while_training,
    freeze_norms,
)
from scenemill.featurize.detector.modeling.resnet import build_resnet
from scenemill.featurize.detector.modeling.roi_heads import ResNetHead
from scenemill.featurize.detector.ops.roi_align import cell_table, plan_roi_align
from scenemill.featurize.detector.settings import Architecture


def regions_within(width, height, count):
    points = torch.rand(2, count, 2, 2) * torch.tensor([width, height])
    regions = points.sort(2).values.flatten(2)
    regions[:, 0] = torch.tensor([0, 0, width, height])
    return regions


def assert_same_with_gradients(ours, theirs, our_inputs, their_inputs):
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)
    weights = torch.randn(ours.shape)
    torch.testing.assert_close(
        torch.autograd.grad(ours, our_inputs, weights),
        torch.autograd.grad(theirs, their_inputs, weights),
        atol=2e-3,
        rtol=2e-3,
    )


@given(seed=st.integers(0, 999), side=st.integers(1, 7), samples=st.integers(1, 2))
def test_pooling_equals_detectron2s(seed, side, samples):
    torch.manual_seed(seed)
    strides, regions = (4, 8, 16, 32), regions_within(640, 384, 9)
    maps = [torch.randn(2, 2, 384 // each, 640 // each, requires_grad=True) for each in strides]
    pooler = ROIPooler(side, [1 / each for each in strides], samples, "ROIAlignV2")
    ours = plan_roi_align(maps, 4, regions, side, samples).pool(cell_table(maps))
    assert_same_with_gradients(ours, pooler(maps, list(map(Boxes, regions))), maps, maps)


@pytest.mark.parametrize("depth", [10, 50])
def test_the_c4_head_equals_pooling_first_with_plain_norms(depth):
    torch.manual_seed(0)
    plain = freeze_norms(build_resnet(Architecture(depth=depth, width=16))).res5
    for norm in plain.modules():
        if isinstance(norm, FrozenBatchNorm2d):
            for tensor in norm.buffers():
                tensor.uniform_(0.2, 0.6)
    maps = [torch.randn(2, plain[0].in_channels, 6, 8, requires_grad=True)]
    regions = regions_within(128, 96, 20)
    pooled = ROIPooler(4, [1 / 16], 1, "ROIAlignV2")(maps, list(map(Boxes, regions)))
    expected = plain(pooled).mean((2, 3))

    head = fold_while_training(ResNetHead(deepcopy(plain), 2))
    inputs = [[*maps, *model.parameters()] for model in (head, plain)]
    assert_same_with_gradients(head(maps, regions), expected, *inputs)
    with torch.no_grad():
        torch.testing.assert_close(fold_norms(head)(maps, regions), expected, atol=1e-3, rtol=1e-3)
        fuse_convolutions(head)
        torch.testing.assert_close(head(maps, regions), expected, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_fusing_leaves_alone_the_convolutions_that_it_would_get_wrong():
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        Conv2d(4, 4, 1, norm=torch.nn.GroupNorm(2, 4)),
        Conv2d(4, 4, 1, activation=torch.nn.GELU()),
        torch.nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"),
        torch.nn.Conv2d(4, 4, 3, padding="same"),
        torch.nn.Conv2d(4, 4, 3, groups=4),
    )
    expected = model(maps := torch.randn(1, 4, 8, 8))
    fuse_convolutions(model)
    torch.testing.assert_close(model(maps), expected)
