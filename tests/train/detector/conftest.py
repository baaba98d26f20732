import numpy as np
import pytest
from PIL import Image

from scenemill.featurize.annotations import Annotation
from scenemill.schema.image import ImageFile
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary
from scenemill.store.tables import ImageRecord
from scenemill.train.detector.settings import DetectorTraining


def labels(*names):
    return Labels(names, {name: i for i, name in enumerate(names)}, (1,) * len(names), {})


@pytest.fixture
def vocabulary():
    attributes = labels(UNKNOWN, NULL, "red", "blue", "left", "right", "facing left", "bright")
    return Vocabulary(labels(NULL, UNKNOWN, "block", "frame"), attributes, labels(NULL, UNKNOWN))


@pytest.fixture
def settings():
    architecture = {"depth": 10, "width": 16, "shorter_side": 64, "longer_side": 96}
    return DetectorTraining(
        architecture=architecture | {"anchor_sizes": (32,), "pooled_size": 2, "proposals": 8},
        pretrained="",
        steps=12,
        batch_size=4,
        optimizer="adamw",
        learning_rate=0.005,
        warmup_steps=10,
        regions_per_image=8,
        foreground_share=0.5,
        attribute_weight=1,
        loader_workers=0,
    )


@pytest.fixture
def drawn(tmp_path):
    """Annotations and files of 60 images, each with a red or blue block or frame."""
    random, annotations, files = np.random.default_rng(0), [], {}
    for index in range(60):
        height, width = (128, 192) if index % 3 else (192, 128)
        x, y = random.integers(0, [width - 64, height - 64])
        hollow, blue = random.integers(0, 2, 2)
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[y : y + 64, x : x + 64, 2 * blue] = 255
        pixels[y + 12 : y + 52, x + 12 : x + 52] *= np.uint8(1 - hollow)
        Image.fromarray(pixels).save(path := tmp_path / f"{index}.png")
        files[str(index)] = ImageFile(str(index), str(path))
        image = ImageRecord(str(index), width, height, "", False)
        boxes = np.array([[x, y, x + 64, y + 64]], np.float32)
        annotations.append(Annotation(image, boxes, np.array([2 + hollow]), np.array([[2 + blue]])))
    return annotations, files
