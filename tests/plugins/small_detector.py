"""An untrained detector that takes a millisecond for an image, and images for it."""

import numpy as np
import torch
from PIL import Image

from scenemill.featurize.detector.folder import SETTINGS, TRAINED_IMAGES
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.modeling.resnet import build_resnet
from scenemill.featurize.detector.modeling.weights import save_detector
from scenemill.featurize.detector.settings import Architecture, SceneSettings
from scenemill.featurize.vocabulary import build_vocabulary
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.io.files import write_json
from scenemill.store.scenes import SceneStore

SMALL = Architecture(depth=10, width=16, shorter_side=64, proposals=12, pooled_size=1)
BY_TWO = SceneSettings(min_boxes=3, max_boxes=3, images_per_shard=2, precision="float32")


def make_detector(folder, seed=0, names=("dog", "cat")):
    torch.manual_seed(seed)
    counts = {name: 9 - number for number, name in enumerate(names)}
    vocabulary = build_vocabulary(counts, {"red": 1}, {}, VocabularySettings())
    save_detector(Detector(SMALL, vocabulary, build_resnet(SMALL)), folder)
    write_json(folder / SETTINGS, {"architecture": SMALL.model_dump()})
    write_json(folder / TRAINED_IMAGES, [])
    return folder


def draw(path, seed=None, size=(40, 30)):
    """Noise that depends on the file's name, or on the seed."""
    random = np.random.default_rng([*path.stem.encode()] if seed is None else seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(random.integers(0, 255, (*size[::-1], 3), np.uint8)).save(path)
    return path


def assert_same_scenes(one, other):
    """Within the rounding that the rest of a batch brings."""
    left, right = SceneStore(one), SceneStore(other)
    assert sorted(left) == sorted(right) and left.layout == right.layout
    for key, scene in left.items():
        np.testing.assert_allclose(scene.boxes, right[key].boxes, atol=0.01)
        np.testing.assert_allclose(scene.vectors, right[key].vectors, atol=2e-3)
    assert {key: left.sources.get(key) for key in left} == {
        key: right.sources.get(key) for key in left
    }
