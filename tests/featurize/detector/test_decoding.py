"""The path that decodes on a GPU, here with the CPU as its device."""

import io

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from scenemill.featurize.detector.inference import decoding
from scenemill.featurize.detector.inference.batching import same_shape_batches
from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.errors import Reject
from scenemill.schema.image import Scaling
from scenemill.sources import images
from scenemill.sources.image_files import find_images
from scenemill.sources.images import read_undecoded

COARSE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8))
PHOTO = COARSE.resize((96, 72))
GRAY = PHOTO.convert("L")


def encoded(image, kind="JPEG", **options):
    image.save(buffer := io.BytesIO(), kind, quality=98, subsampling=0, **options)
    return buffer.getvalue()


def rotated():
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    return encoded(PHOTO.transpose(Image.Transpose.ROTATE_90), exif=exif)


# The file, and the upright picture that it stands for or the reason for its reject.
CASES = {
    "plain": (encoded(PHOTO), PHOTO),
    "small": (encoded(PHOTO.resize((48, 36))), PHOTO.resize((48, 36))),
    "dot": (encoded(PHOTO.resize((1, 1))), PHOTO.resize((1, 1))),
    "gray": (encoded(GRAY), GRAY),
    "cmyk": (encoded(PHOTO.convert("CMYK")), PHOTO),
    "deep": (encoded(Image.fromarray(np.array(GRAY, np.uint16) * 257), "PNG"), GRAY),
    "alpha": (encoded(PHOTO.convert("RGBA"), "PNG"), PHOTO),
    "rotated": (rotated(), PHOTO),
    "progressive": (encoded(PHOTO, progressive=True), PHOTO),
    "wide": (encoded(GRAY.resize((3000, 2)).convert("RGB")), GRAY.resize((3000, 2))),
    "empty": (b"", "empty image file"),
    "cut": (encoded(PHOTO)[:-300], "truncated or damaged image"),
    "huge": (encoded(PHOTO.resize((120, 90)))[:700], "image too large"),  # its header is enough
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 10_000)
    for name, (data, _) in CASES.items():
        (tmp_path / f"{name}.jpg").write_bytes(data)
    return find_images([tmp_path])


def check_all(files, device_decodes):
    architecture, seen = Architecture(shorter_side=60, longer_side=100), []
    device = torch.device("cpu")
    for batch in same_shape_batches(
        files.values(), architecture.scaling, 4, device, device_decodes
    ):
        if isinstance(batch, Reject):
            assert batch.reason == CASES[batch.record][1]
            seen.append(batch.record)
            continue
        for (file, *size), pixels, scaled in zip(batch.originals, *batch.images, strict=True):
            picture, (width, height) = CASES[file.image_id][1], scaled.int().tolist()
            expected = picture.convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
            assert tuple(size) == picture.size
            assert np.abs(pixels[:height, :width].numpy() - np.array(expected, float)).mean() < 1.5
            assert pixels[-1, -1].tolist() == [124, 116, 104]
            seen.append(file.image_id)
    assert sorted(seen) == sorted(CASES)


@pytest.mark.parametrize("device_decodes", [False, True])
def test_awkward_images_get_the_right_pixels_or_the_same_reject(files, device_decodes):
    check_all(files, device_decodes)


def test_only_ordinary_jpegs_are_left_to_the_device(files):
    left = {name for name, file in files.items() if read_undecoded(file, Scaling(60, 100))}
    assert left == {"plain", "small", "dot"}


def test_pillow_takes_over_when_the_devices_decoder_fails(files, monkeypatch):
    def fail(*_):
        raise RuntimeError("nvjpegDecodeBatched failed")

    monkeypatch.setattr(decoding, "decode_jpeg", fail)
    check_all(files, True)
