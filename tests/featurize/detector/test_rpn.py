import numpy as np
import torch
from detectron2.modeling.proposal_generator.proposal_utils import find_top_rpn_proposals

from scenemill.featurize.detector.images import Images


@torch.no_grad()
def test_equal_detectron2s(detector):
    random = np.random.default_rng(0)
    shapes = [(60, 90), (33, 70)]
    images = Images.stack([random.integers(0, 256, (*shape, 3), np.uint8) for shape in shapes])
    scored = detector.rpn(detector.feature_maps(images))
    scored = scored._replace(logits=torch.randn_like(scored.logits), deltas=scored.deltas * 20)
    decoded = torch.stack(
        [detector.rpn.transform.apply_deltas(deltas, scored.anchors) for deltas in scored.deltas]
    )
    levels = scored.per_level
    for count in (10, 500):
        per_level = 20 * count // len(levels)
        expected = find_top_rpn_proposals(
            decoded.split(levels, 1),
            scored.logits.split(levels, 1),
            shapes,
            nms_thresh=0.7,
            pre_nms_topk=per_level,
            post_nms_topk=count,
            min_box_size=0,
            training=False,
        )
        proposals = detector.rpn.propose(scored, images.sizes, count)
        for boxes, valid, theirs in zip(*proposals, expected, strict=True):
            torch.testing.assert_close(boxes[valid], theirs.proposal_boxes.tensor)
