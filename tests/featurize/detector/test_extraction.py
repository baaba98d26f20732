import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.ops import nms

from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.inference import extractor as extraction
from scenemill.featurize.detector.inference import rcnn
from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.modeling.weights import save_detector
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.device import has_bfloat16
from scenemill.featurize.ready.folder import open_detector
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import ImageFile, Scaling
from scenemill.sources.images import read_resized

SIX = {"min_boxes": 6, "max_boxes": 6}


def noise_files(folder, sizes):
    files = []
    for index, size in enumerate(sizes):
        coarse = np.random.default_rng(index).integers(0, 256, (9, 9, 3), np.uint8)
        Image.fromarray(coarse).resize(size).save(path := folder / f"{index}.png")
        files.append(ImageFile(str(index), str(path)))
    return files


def extract(folder, files, **settings):
    scenes = Extractor(
        open_detector(folder), SceneSettings(precision="float32", **settings)
    ).scenes(files)
    return {scene.image_id: scene for scene in scenes}


@torch.no_grad()
def plain_scene(detector, pixels, count):
    """Unfolded norms, a box for every class, and NMS in a loop."""
    images = Images.stack([pixels])
    maps = detector.feature_maps(images)
    regions, valid = detector.rpn.propose(detector.rpn(maps), images.sizes, 20)
    regions = regions[valid]
    features = detector.region_features(maps, regions[None])[0]
    scores = detector.classifier(features).softmax(1)
    regressor, found = detector.regressor, {}
    for column in (0, 1, 3, 4):
        deltas = features @ regressor.weight[column].view(4, -1).T + regressor.bias[column]
        boxes = regressor.transform.apply_deltas(deltas, regions)
        boxes = boxes.clamp(min=0).minimum(images.sizes.repeat(1, 2))
        for row in nms(boxes, scores[:, column], 0.3).tolist():
            if row not in found or scores[row, column] > found[row][0]:
                found[row] = (scores[row, column], boxes[row])
    rows = sorted(found, key=lambda row: -found[row][0])[:count]
    likeliest = scores[rows].index_fill(1, torch.tensor([2]), 0).argmax(1)
    attributes = detector.attribute_head(features[rows], likeliest).softmax(1)
    best, boxes = map(torch.stack, zip(*(found[row] for row in rows), strict=True))
    return boxes, best, torch.cat([scores[rows], attributes], 1), features[rows]


def test_equals_the_plain_path_in_the_originals_pixels(detector, folder, tmp_path):
    files = noise_files(tmp_path, [(240, 180)])
    boxes, scores, vectors, features = plain_scene(
        detector, read_resized(files[0], Scaling(60, 100))[0], 6
    )
    scene = extract(folder, files, **SIX)["0"]
    assert (scene.width, scene.height, scene.vectors.shape) == (240, 180, (6, 9))
    np.testing.assert_allclose(scene.boxes, boxes * 3, atol=0.01)
    np.testing.assert_allclose(scene.scores, scores, atol=1e-4)
    np.testing.assert_allclose(scene.vectors, vectors, atol=1e-3)
    visual = extract(folder, files, kind="visual", **SIX)["0"]
    np.testing.assert_allclose(visual.vectors, features, rtol=1e-3, atol=1e-3)


def test_a_result_does_not_depend_on_the_batch(folder, tmp_path):
    sizes = [(80, 60), (90, 60), (60, 90), (60, 60), (100, 60), (70, 60), (300, 60), (85, 60)]
    files = noise_files(tmp_path, sizes)
    together = extract(folder, files, batch_size=3, min_boxes=3)
    for file in files:
        alone = extract(folder, [file], min_boxes=3)[file.image_id]
        np.testing.assert_allclose(together[file.image_id].boxes, alone.boxes, atol=0.01)
        np.testing.assert_allclose(together[file.image_id].vectors, alone.vectors, atol=1e-3)


def test_odd_sizes_get_boxes_inside_the_image(folder, tmp_path):
    scenes = extract(folder, noise_files(tmp_path, [(1, 1), (4000, 3), (2, 900)]), min_boxes=1)
    assert len(scenes) == 3
    for scene in scenes.values():
        assert len(scene.boxes) > 0
        assert ((scene.boxes >= 0) & (scene.boxes <= [scene.width, scene.height] * 2)).all()
        np.testing.assert_allclose(scene.vectors.sum(1), 2, atol=0.01)


def test_an_unreadable_image_is_a_reject(folder, tmp_path):
    files = noise_files(tmp_path, [(80, 60)] * 2)
    (tmp_path / "0.png").write_bytes(b"")
    reject, scene = Extractor(open_detector(folder), SceneSettings()).scenes(files)
    assert reject == Reject("0.png", "0", "empty image file")
    assert scene.image_id == "1"


def test_more_boxes_than_proposals_are_refused(folder):
    with pytest.raises(InputError, match="min_boxes is 36, but this detector makes only 20"):
        Extractor(open_detector(folder), SceneSettings(min_boxes=36, max_boxes=36))


def test_given_boxes_get_the_features_that_they_have_as_proposals(detector, folder, tmp_path):
    files = noise_files(tmp_path, [(240, 180)] * 5)
    regions = torch.tensor([[[10.0, 5, 50, 40], [0, 20, 80, 60]]])
    with torch.no_grad():
        maps = detector.feature_maps(
            Images.stack([read_resized(files[0], Scaling(60, 100)).pixels])
        )
        expected = detector.region_features(maps, regions)[0]
    own = np.array([[30, 15, 150, 120], [-9, 60, 250, 180]], np.float32)
    given = {"0": own, "1": own[:1], "2": own[:0], "3": own + 240}
    extractor = Extractor(open_detector(folder), SceneSettings(kind="visual", precision="float32"))

    missing, first, second, empty, outside = extractor.scenes(files, given)

    np.testing.assert_array_equal(first.boxes, own)
    np.testing.assert_allclose(first.vectors, expected, rtol=1e-3, atol=1e-3)
    assert (len(second.vectors), len(empty.vectors)) == (1, 0)
    assert (missing.record, missing.reason) == ("4", "no boxes given")
    assert (outside.record, outside.reason) == ("3", "a box outside the image")
    assert next(extractor.scenes(files[2:3], given)).boxes.shape == (0, 4)


def test_running_out_of_memory_halves_the_batch(folder, tmp_path, monkeypatch):
    files = noise_files(tmp_path, [(80, 60)] * 11)
    expected, tried, room = extract(folder, files), [], 3

    detect = rcnn.RcnnPredictor.detect

    def within_room(detector, images, *rest):
        tried.append(len(images.sizes))
        if len(images.sizes) > room:
            raise torch.OutOfMemoryError
        return detect(detector, images, *rest)

    monkeypatch.setattr(rcnn.RcnnPredictor, "detect", within_room)
    found = extract(folder, files, batch_size=8)
    assert tried == [8, 4, 2, 2, 2, 2, 2, 1]
    for key, scene in expected.items():
        np.testing.assert_allclose(found[key].vectors, scene.vectors, atol=1e-3)
    room = 0
    with pytest.raises(InputError, match=r"0\.png: cpu has too little free memory"):
        extract(folder, files)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_close_to_float32(dtype, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "fast_precision", lambda device: dtype)
    if dtype == torch.float16:  # a GPU's type, and a GPU's plain convolutions
        monkeypatch.setattr(rcnn, "fuse_convolutions", lambda detector: None)
    elif not has_bfloat16(torch.device("cpu")):
        pytest.skip("this CPU has no bfloat16")
    files, given = noise_files(tmp_path, [(80, 60)]), {"0": np.array([[5, 5, 60, 50]])}
    half, whole = (
        next(
            Extractor(open_detector(folder), SceneSettings(kind="visual", precision=each)).scenes(
                files, given
            )
        )
        for each in ("half", "float32")
    )
    assert 0 < np.abs(half.vectors - whole.vectors).max() < 0.03 * whole.vectors.max()


@torch.no_grad()
def test_an_overflow_in_float16_goes_on_in_float32(detector, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "fast_precision", lambda device: torch.float16)
    monkeypatch.setattr(rcnn, "fuse_convolutions", lambda detector: None)
    detector.trunk.stem.conv1.weight *= 1e5
    for conv in (detector.trunk.res3[0].conv1, detector.trunk.res3[0].shortcut):
        conv.weight /= 1e5
    save_detector(detector, folder)
    files = noise_files(tmp_path, [(80, 60)])
    (scene,) = Extractor(open_detector(folder), SceneSettings(**SIX)).scenes(files)
    np.testing.assert_array_equal(scene.vectors, extract(folder, files, **SIX)["0"].vectors)


@pytest.mark.parametrize("part", ["rpn.head.objectness_logits", "classifier", "regressor"])
@torch.no_grad()
def test_weights_that_are_not_numbers_are_refused(part, detector, folder, tmp_path):
    detector.get_submodule(part).bias.fill_(torch.nan)
    save_detector(detector, folder)
    with pytest.raises(InputError, match=r"weights\.safetensors: gives numbers that are not fin"):
        extract(folder, noise_files(tmp_path, [(80, 60)]))
