"""Its parts against plain versions, with small random models."""

import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize
from torchvision.ops import batched_nms, nms

from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.settings import BoxSelection, SceneSettings
from scenemill.featurize.ready.folder import open_detector
from scenemill.featurize.ready.zero_shot.image_encoder import ImageEncoder, pool_boxes
from scenemill.featurize.ready.zero_shot.predictor import DUPLICATE_IOU, suppress
from scenemill.featurize.ready.zero_shot.segments import connected_components, find_segments
from scenemill.featurize.ready.zero_shot.text_encoder import TextEncoder
from scenemill.schema.errors import InputError
from scenemill.sources.image_files import find_images

CPU = torch.device("cpu")
EXACT = SceneSettings(precision="float32")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


@pytest.fixture
def detector(tiny_zero_shot):
    return open_detector(tiny_zero_shot)


@torch.no_grad()
def test_the_map_and_the_embedding_are_the_towers_own(detector):
    encoder = ImageEncoder(detector.label_model, CPU, torch.float32)
    assert (encoder.tile, encoder.stride, encoder.side) == (7, 5, 136)
    pixels = torch.randint(256, (2, 136, 136, 3), dtype=torch.uint8)
    maps = encoder.feature_map(pixels)
    tile = (pixels[1:, :56, 80:] / 127.5 - 1).permute(0, 3, 1, 2)
    tokens = encoder.tower(tile).last_hidden_state.view(7, 7, -1)
    torch.testing.assert_close(maps[1, :5, 12:], tokens[:5, 2:], atol=1e-4, rtol=1e-4)
    expected = normalize(encoder.tower.head(tokens[0, :, None]))
    torch.testing.assert_close(encoder.embed(tokens[0]), expected, atol=1e-5, rtol=1e-4)


def test_a_box_pools_the_cells_under_it():
    places = torch.cartesian_prod(torch.arange(10), torch.arange(10)).flip(1) + 0.5
    boxes = torch.tensor([[0.1, 0.4, 0.6, 0.9], [0.31, 0.72, 0.33, 0.74], [1, 1, 1, 1], [0] * 4])
    found = pool_boxes(places.view(1, 10, 10, 2), boxes[None])[0]
    expected = torch.tensor([[3.5, 6.5], [3.5, 7.5], [9.5, 9.5], [0.5, 0.5]])
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


@given(seed=st.integers(0, 10_000), kinds=st.integers(1, 4))
def test_components_equal_a_flood_fill(seed, kinds):
    labels = np.random.default_rng(seed).integers(0, kinds, (9, 12))
    expected = np.full(labels.shape, -1)
    for first, start in enumerate(np.ndindex(labels.shape)):
        reached = [start]
        for y, x in reached:
            if 0 <= y < 9 and 0 <= x < 12 and expected[y, x] < 0 and labels[y, x] == labels[start]:
                expected[y, x] = first
                reached += [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]
    assert connected_components(torch.from_numpy(labels)[None])[0].tolist() == expected.tolist()


def test_a_patch_of_like_cells_gets_its_box():
    cells = torch.zeros(1, 20, 20, 2)
    cells[..., 0] = 1
    cells[0, :8, 10:] = torch.tensor([0.0, 1])
    segments = find_segments(cells)
    assert [0.5, 0, 1, 0.4] in segments.boxes[0, segments.areas[0] > 0].double().round(
        decimals=4
    ).tolist()


@given(seed=st.integers(0, 10_000))
def test_suppression_equals_torchvisions(seed):
    torch.manual_seed(seed)
    corners = 0.5 * torch.rand(60, 2)
    boxes = torch.cat([corners, corners + 0.3 + 0.2 * torch.rand(60, 2)], 1)
    scores, classes = torch.rand(60), torch.randint(3, (60,)) * 9000
    kept = nms(boxes, scores, DUPLICATE_IOU)
    kept = kept[batched_nms(boxes[kept].double(), scores[kept].double(), classes[kept], 0.3)]
    places, found = suppress(boxes[None], scores[None], classes[None], BoxSelection())
    assert places[found > 0].tolist() == kept.tolist()


def test_a_result_depends_on_neither_the_batch_nor_the_other_boxes(detector, photographs):
    files = list(find_images([photographs]).values())
    extractor = Extractor(detector, EXACT)
    for file, together in zip(files, list(extractor.scenes(files)), strict=True):
        (alone,) = extractor.scenes([file])
        np.testing.assert_allclose(together.boxes, alone.boxes, atol=0.01)
        np.testing.assert_allclose(together.vectors.sum(1), 2, atol=0.01)
        assert len(alone.boxes) >= 10 and (np.diff(alone.scores) <= 0).all()
        assert (alone.boxes <= np.array([alone.width, alone.height] * 2) + 0.01).all()
        (given,) = extractor.scenes([file], {file.image_id: alone.boxes[3:5]})
        np.testing.assert_allclose(given.features, alone.features[3:5], atol=2e-3)


def test_texts_are_encoded_once(detector, tmp_path):
    first, second, third = (TextEncoder(detector.label_model, CPU, torch.float32) for _ in "abc")
    vectors = first(["a cat", "a dog"])
    second._encode = None
    assert torch.equal(second(["a cat", "a dog"]), vectors)
    next((tmp_path / "assets/scenemill").iterdir()).write_bytes(b"damaged")
    assert torch.equal(third(["a cat", "a dog"]), vectors)
    torch.testing.assert_close(third(["a dog"]), vectors[1:])


def test_a_model_of_the_wrong_kind_is_refused(tiny_zero_shot, tmp_path):
    boxes, labels = tiny_zero_shot.box_model, tiny_zero_shot.label_model
    for change, cause in (
        ({"box_model": labels}, "not an object detector"),
        ({"label_model": boxes}, "must be a SigLIP"),
        ({"label_model": str(tmp_path)}, "not a model's folder"),
    ):
        with pytest.raises(InputError, match=cause):
            open_detector(tiny_zero_shot.model_copy(update=change))


def test_missing_weights_are_not_filled_with_random_ones(tiny_zero_shot, tmp_path):
    labels = shutil.copytree(tiny_zero_shot.label_model, tmp_path / "labels")
    shutil.copy(f"{tiny_zero_shot.box_model}/model.safetensors", labels)
    with pytest.raises(InputError, match="its weights lack"):
        Extractor(
            open_detector(tiny_zero_shot.model_copy(update={"label_model": str(labels)})), EXACT
        )
