"""A narrow network with random weights, in the published file's layout, against a plain run."""

import os
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional
from torchvision.ops import clip_boxes_to_image, nms, roi_pool

from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.bottom_up.weights import read_state
from scenemill.featurize.ready.folder import open_detector
from scenemill.schema.errors import InputError
from scenemill.schema.image import ImageFile

PIXELS = np.array(
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8)).resize(
        (203, 150)
    )
)


class Plain:
    """One image, as the PyTorch port runs it: BGR, unfolded norms, dilation, a loop for NMS."""

    def __init__(self, state):
        self.state = state

    def __call__(self, pixels, count):
        image = torch.from_numpy(pixels).flip(2) - torch.tensor([102.9801, 115.9465, 122.7717])
        maps = self.conv("backbone.stem.conv1", image.permute(2, 0, 1)[None], 2).relu()
        maps = functional.max_pool2d(maps, 3, 2, ceil_mode=True)
        for name, stride in (("res2", 1), ("res3", 2), ("res4", 2)):
            maps = self.stage(f"backbone.{name}", maps, stride)
        regions = self.propose(maps, pixels.shape[:2])
        pooled = roi_pool(maps, [regions], 14, 1 / 16)
        features = self.stage("roi_heads.res5", pooled, 1, dilation=2).mean((2, 3))
        logits = self.linear("cls_score", features)
        scores, classes = logits.softmax(1)[:, :-1].max(1)
        deltas = self.linear("bbox_pred", features).view(len(regions), -1, 4)
        deltas = deltas[range(len(regions)), classes] / torch.tensor([10, 10, 5, 5])
        boxes = moved(regions, deltas, pixels.shape[:2])
        embedded = self.state["roi_heads.box_predictor.cls_embedding.weight"][logits.argmax(1)]
        hidden = self.linear("fc_attr", torch.cat([features, embedded], 1)).relu()
        attributes = self.linear("attr_score", hidden)[:, :-1].softmax(1)
        options = (nms(boxes, scores, threshold)[:count] for threshold in (0.5, 0.6, 0.7, 1))
        kept = next(rows for rows in options if len(rows) == count)
        self.logits = logits
        return [rows[kept] for rows in (boxes, scores, classes, attributes, features)]

    def propose(self, maps, shape):
        hidden = self.conv("proposal_generator.rpn_head.conv", maps).relu()
        logits, deltas = (
            self.conv(f"proposal_generator.rpn_head.{name}", hidden)[0].permute(1, 2, 0)
            for name in ("objectness_logits", "anchor_deltas")
        )
        shifts = torch.cartesian_prod(*map(torch.arange, maps.shape[2:])).flip(1).repeat(1, 2) * 16
        anchors = shifts[:, None] + self.state["proposal_generator.anchor_generator.cell_anchors.0"]
        best = logits.flatten().topk(20 * 30)
        boxes = moved(anchors.view(-1, 4), deltas.reshape(-1, 4), shape)[best.indices]
        real = (boxes[:, 2:] > boxes[:, :2]).all(1)
        return boxes[real][nms(boxes[real], best.values[real], 0.7)[:30]]

    def stage(self, name, maps, stride, dilation=1):
        for block in (f"{name}.{n}" for n in range(23) if f"{name}.{n}.conv1.weight" in self.state):
            hidden = self.conv(f"{block}.conv1", maps, stride).relu()
            hidden = self.conv(f"{block}.conv2", hidden, dilation=dilation).relu()
            if block.endswith(".0"):
                maps = self.conv(f"{block}.shortcut", maps, stride)
            maps, stride = (maps + self.conv(f"{block}.conv3", hidden)).relu(), 1
        return maps

    def conv(self, name, maps, stride=1, dilation=1):
        weight, bias = self.state[f"{name}.weight"], self.state.get(f"{name}.bias")
        maps = functional.conv2d(
            maps, weight, bias, stride, weight.shape[2] // 2 * dilation, dilation
        )
        if bias is not None:
            return maps
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(maps, *(self.state[f"{name}.norm.{part}"] for part in parts))

    def linear(self, name, rows):
        name = f"roi_heads.box_predictor.{name}"
        return functional.linear(rows, self.state[f"{name}.weight"], self.state[f"{name}.bias"])


def moved(boxes, deltas, shape):
    sides = boxes[:, 2:] - boxes[:, :2]
    centres = boxes[:, :2] + sides * (0.5 + deltas[:, :2])
    halves = sides * deltas[:, 2:].clamp(max=np.log(1000 / 16)).exp() / 2
    return clip_boxes_to_image(torch.cat([centres - halves, centres + halves], 1), shape)


@pytest.mark.parametrize("count", [4, 25])
def test_it_equals_the_plain_network(count, bottom_up_weights, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    (plain := Plain(torch.load(bottom_up_weights)))(PIXELS, count)
    # So that regions differ in their class, and half of them are the background.
    logits, bias = plain.logits - plain.logits.mean(0), "roi_heads.box_predictor.cls_score.bias"
    plain.state[bias] -= plain.logits.mean(0)
    plain.state[bias][1600] += (logits[:, :-1].amax(1) - logits[:, -1]).quantile(0.5)
    torch.save(plain.state, bottom_up_weights)
    settings = SceneSettings(min_boxes=count, max_boxes=count, precision="float32")
    extractor = Extractor(open_detector(bottom_up_weights), settings)
    (scene,) = extractor.scenes([ImageFile("a", str(tmp_path / "a.png"))])
    boxes, scores, classes, attributes, features = plain(PIXELS, count)
    np.testing.assert_allclose(scene.boxes, boxes, atol=0.02)
    np.testing.assert_allclose(scene.scores, scores, rtol=1e-3)
    np.testing.assert_allclose(scene.features, features, rtol=2e-3, atol=1e-3)
    np.testing.assert_allclose(scene.vectors[:, 1602:-2], attributes, atol=1e-3)
    assert scene.labels == tuple(f"class {column}" for column in classes.tolist())
    assert not scene.vectors[:, [1601, -2, -1]].any()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_the_pickle_gives_the_state_dicts_tensors(protocol, bottom_up_weights, tmp_path):
    state = torch.load(bottom_up_weights)
    arrays = {name: np.asfortranarray(tensor.numpy()) for name, tensor in state.items()}
    arrays |= {"big-endian": np.arange(6, dtype=">f8").reshape(2, 3)}
    (path := tmp_path / "w.PKL").write_bytes(pickle.dumps({"model": arrays}, protocol))
    found = read_state(path)
    assert found.keys() == arrays.keys()
    assert all(np.array_equal(found[name], array) for name, array in arrays.items())


class MakesAFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("name", ["w.pkl", "w.bin"])
def test_no_code_in_a_file_runs(name, tmp_path):
    for value in (MakesAFolder(tmp_path / "ran"), np.array([MakesAFolder(tmp_path / "ran")])):
        with (tmp_path / name).open("wb") as file:
            (pickle.dump if name == "w.pkl" else torch.save)({"model": {"a": value}}, file)
        with pytest.raises(InputError, match="holds more than named arrays"):
            read_state(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_other_weights_are_refused(bottom_up_weights, tmp_path):
    state = {k: v for k, v in torch.load(bottom_up_weights).items() if "attr" not in k}
    torch.save(state, tmp_path / "no attributes.bin")
    (tmp_path / "cut.bin").write_bytes(bottom_up_weights.read_bytes()[:9999])
    (tmp_path / "notes.txt").touch()
    for name, cause in {
        "no attributes.bin": "not the bottom-up detector with attributes",
        "cut.bin": "damaged",
        "notes.txt": "not bottom-up's weights",
    }.items():
        with pytest.raises(InputError, match=cause):
            Extractor(open_detector(tmp_path / name), SceneSettings())


def test_a_setting_that_it_would_ignore_is_refused(bottom_up_weights):
    with pytest.raises(InputError, match="nms_threshold: bottom-up has its own"):
        Extractor(open_detector(bottom_up_weights), SceneSettings(nms_threshold=0.5))
