import io
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageOps

from scenemill.schema.errors import InputError
from scenemill.schema.image import ImageFile, Scaling
from scenemill.sources import images
from scenemill.sources.image_files import find_images
from scenemill.sources.images import UnreadableImageError, read_header, read_image


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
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
        archive.writestr("images/.thumbnails/1.jpg", NOISE)
    found = find_images([tmp_path / "images.zip", tmp_path / "folder"])
    assert found == {"1": ImageFile("1", str(tmp_path / "images.zip"), "images/1.JPG")}
    np.testing.assert_array_equal(read_image(found["1"]), read_image(loose))
    (tmp_path / "folder" / "1.png").touch()
    with pytest.raises(InputError, match="has the same id as"):
        find_images([tmp_path / "folder"])


def with_exif(orientation, kind, damage=lambda exif: exif):
    exif = Image.Exif()
    exif.update({271: "maker", 274: orientation})
    pixels = np.random.default_rng(0).integers(0, 255, (8, 12, 3), np.uint8)
    return encoded(Image.fromarray(pixels), kind, exif=damage(exif.tobytes()))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_are_turned_as_pillow_turns_them(tmp_path, orientation):
    data = with_exif(orientation, "PNG")
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    np.testing.assert_array_equal(read_image(saved(tmp_path, data)), upright)


@pytest.mark.parametrize(
    ("kind", "old", "new", "header"),
    [
        ("JPEG", b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02", (8, 12, 6)),  # text for a resolution
        ("WEBP", b"MM\x00*", b"XX\x00*", (12, 8, 1)),
    ],
)
def test_odd_exif_does_not_stop_an_image_from_being_read(tmp_path, kind, old, new, header):
    file = saved(tmp_path, with_exif(6, kind, lambda exif: exif.replace(old, new)))
    assert read_header(file) == header
    assert read_image(file).shape == (header[1], header[0], 3)


def test_a_file_too_long_is_rejected_loose_or_zipped(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_FILE_BYTES", len(NOISE) - 1)
    with zipfile.ZipFile(tmp_path / "images.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("2.jpg", NOISE)
    saved(tmp_path, NOISE)
    found = find_images([tmp_path / "1.jpg", tmp_path / "images.zip"])
    for image_id in "12":
        with pytest.raises(UnreadableImageError, match="image too large"):
            images.read_bytes(found[image_id])


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_tiff_is_turned_once(tmp_path, orientation):
    file, upright = saved(tmp_path, with_exif(orientation, "TIFF")), with_exif(orientation, "PNG")
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(upright))))
    np.testing.assert_array_equal(read_image(file), expected)
    resized = images.read_resized(file, Scaling(8, 12))
    assert read_header(file)[:2] == resized[1:] == expected.shape[1::-1]
    np.testing.assert_array_equal(resized.pixels, expected)


def test_pixels_without_a_known_range_are_rejected(tmp_path):
    with pytest.raises(UnreadableImageError, match="floats"):
        read_image(saved(tmp_path, encoded(Image.new("F", (9, 9), 0.5), "TIFF")))


@pytest.mark.parametrize(
    "length", [700, 512 * (1 + -(-len(NOISE) // 512)), 512 * (1 + -(-len(NOISE) // 512)) + 99]
)
def test_a_tar_that_is_cut_anywhere_is_refused(tmp_path, length):
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
        for name in ("1.jpg", "2.jpg"):
            tar.add(saved(tmp_path, NOISE).path, name)
    (tmp_path / "a.tar").write_bytes((tmp_path / "a.tar").read_bytes()[:length])
    with pytest.raises(InputError, match="not a tar, or one that is cut short"):
        find_images([tmp_path / "a.tar"])


def test_a_link_to_a_folder_above_is_not_followed(tmp_path):
    saved(tmp_path, NOISE)
    (tmp_path / "again").symlink_to(tmp_path)
    assert list(find_images([tmp_path])) == ["1"]
