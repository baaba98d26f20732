import numpy as np
import pytest
from PIL import ExifTags, Image

from scenemill.featurize.detector.inference.batching import read_for
from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.image import ImageFile
from scenemill.sources.images import read_image


@pytest.mark.parametrize(
    ("stored", "orientation", "upright", "resized"),
    [
        ((400, 300), 1, (400, 300), (80, 60)),
        ((400, 300), 6, (300, 400), (60, 80)),
        ((400, 400), 8, (400, 400), (60, 60)),
        ((800, 200), 3, (800, 200), (100, 25)),
        ((40, 30), 1, (40, 30), (80, 60)),
    ],
)
def test_reduced_decoding_equals_decoding_then_resizing(
    stored, orientation, upright, resized, tmp_path
):
    coarse = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(coarse).resize(stored).save(tmp_path / "a.jpg", exif=exif, quality=95)
    file = ImageFile("a", str(tmp_path / "a.jpg"))

    image = read_for(Architecture(shorter_side=60, longer_side=100).scaling, file)

    plain = Image.fromarray(read_image(file)).resize(resized, Image.Resampling.BILINEAR)
    assert (image.width, image.height) == upright
    assert np.abs(image.pixels - np.array(plain, float)).mean() < 1.5
