import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from scenemill.schema.errors import InputError
from scenemill.schema.image import ImageFile
from scenemill.sources import images
from scenemill.sources.images import UnreadableImageError, find_images, read_header, read_image


def encoded(image, kind="JPEG"):
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def saved(tmp_path, data):
    (tmp_path / "1.jpg").write_bytes(data)
    return ImageFile("1", str(tmp_path / "1.jpg"))


@pytest.mark.parametrize(
    ("mode", "value", "kind", "rgb"),
    [
        ("L", 100, "JPEG", (100, 100, 100)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGB", (1, 2, 3), "PNG", (1, 2, 3)),
        ("I;16", 100 * 256, "PNG", (100, 100, 100)),
        ("RGBA", (9, 9, 9, 0), "PNG", (255, 255, 255)),
    ],
)
def test_every_kind_of_pixel_becomes_rgb(tmp_path, mode, value, kind, rgb):
    file = saved(tmp_path, encoded(Image.new(mode, (12, 8), value), kind))
    assert read_header(file) == (12, 8, 1)
    np.testing.assert_allclose(read_image(file), np.broadcast_to(rgb, (8, 12, 3)), atol=2)


NOISE = encoded(Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)))


@pytest.mark.parametrize("read", [read_header, read_image])
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty image file"),
        (b"<html>404</html>", "unreadable image"),
        (NOISE[: len(NOISE) // 2], "truncated or damaged image"),
        (encoded(Image.new("L", (100, 100))), "image too large"),
    ],
    ids=range(4),
)
def test_an_unreadable_image_says_why(tmp_path, monkeypatch, read, data, reason):
    monkeypatch.setattr(images, "MAX_PIXELS", 5000)
    with pytest.raises(UnreadableImageError) as error:
        read(saved(tmp_path, data))
    assert (error.value.reject.record, error.value.reject.reason) == ("1", reason)


def test_zips_and_folders_hold_the_same_images(tmp_path):
    (tmp_path / "folder").mkdir()
    loose = saved(tmp_path / "folder", NOISE)
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        archive.writestr("images/1.JPG", NOISE)
        archive.writestr("__MACOSX/images/._1.JPG", "resource fork")
    found = find_images([tmp_path / "images.zip", tmp_path / "folder"])
    assert found == {"1": ImageFile("1", str(tmp_path / "images.zip"), "images/1.JPG")}
    np.testing.assert_array_equal(read_image(found["1"]), read_image(loose))
    (tmp_path / "folder" / "1.png").touch()
    with pytest.raises(InputError, match="has the same id as"):
        find_images([tmp_path / "folder"])
