"""Finding and decoding images, in folders and in zips."""

import io
import os
import struct
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from scenemill.io.paths import as_path, is_remote, listing
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import ImageFile, Scaling
from scenemill.sources.archives import UNPACKING_ERRORS, members, open_archive, open_member
from scenemill.sources.lines import read_lines

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
MAX_PIXELS = 64_000_000
MAX_FILE_BYTES = 256 << 20
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP")
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError)
_JPEG_END = b"\xff\xd9"
# By EXIF orientation. Pillow's exif_transpose also rewrites the other tags, and fails on odd ones.
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow warns of large images and of odd metadata. Here the first is a reject, the second harmless.
warnings.filterwarnings("ignore", module=r"PIL\.")


class UnreadableImageError(Exception):
    """An image that has to be set aside."""

    def __init__(self, file: ImageFile, reason: str, detail: str = "") -> None:
        super().__init__(f"{file}: {reason}")
        self.reject = reject_image(file, reason, detail)


class Header(NamedTuple):
    """An image's upright size, and the EXIF orientation (1 to 8) of its stored pixels."""

    width: int
    height: int
    orientation: int


class Resized(NamedTuple):
    """Scaled pixels, and the upright size of the original."""

    pixels: np.ndarray
    width: int
    height: int

    @property
    def shape(self) -> tuple[int, int]:
        """The scaled height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]


class Undecoded(NamedTuple):
    """A JPEG's bytes, the height and width to scale it to, and its own size."""

    data: bytes
    shape: tuple[int, int]
    width: int
    height: int


def reject_image(file: ImageFile, reason: str, detail: str = "") -> Reject:
    """It names the file but not its folder, so that outputs can move."""
    return Reject(Path(str(file)).name, file.image_id, reason, detail)


def find_images(sources: Iterable[Path]) -> dict[str, ImageFile]:
    """The images in folders and zips, by id, which is the file's name without its suffix.

    Visual Genome and GQA hold the same photographs, so of two sources the first wins. Within one
    source, two images with one id are an error.
    """
    found: dict[str, ImageFile] = {}
    for source in sources:
        own: dict[str, ImageFile] = {}
        for file in _list(source):
            if not (name := str(file)).isascii() and name != name.encode(errors="replace").decode():
                raise InputError(f"{file}: its name is not UTF-8; rename it")
            if (other := own.setdefault(file.image_id, file)) is not file:
                raise InputError(f"{file}: has the same id as {other}")
        found = own | found
    return dict(sorted(found.items()))


def read_image_ids(path: Path) -> set[str]:
    """From a text file with an id, or the name of an image file, on each line."""
    return {Path(line).stem if is_image_name(line) else line for _, line in read_lines(path)}


def read_bytes(file: ImageFile) -> bytes:
    """The encoded image. Raises UnreadableImageError if it is too large or cannot be unpacked."""
    if not file.member:
        path = as_path(file.path)
        if not is_remote(path):  # there, asking would double the requests
            _check_length(file, path.stat().st_size)
        return path.read_bytes()
    length = open_archive(file.path).getinfo(file.member).file_size
    _check_length(file, length)
    try:
        with open_member(file.path, file.member) as packed:
            return packed.read(length + 1)  # a bound, in case the zip understates it
    except UNPACKING_ERRORS as error:
        raise UnreadableImageError(file, "unreadable image", type(error).__name__) from error


def read_image(file: ImageFile) -> np.ndarray:
    """Upright RGB pixels, (height, width, 3) uint8. Raises UnreadableImageError."""
    return np.array(_upright_rgb(_load(file, _open(file))))


def read_resized(file: ImageFile, scaling: Scaling) -> Resized:
    """As `read_image`, at the size that `scaling` gives."""
    image = _open(file)
    original, size = image.size, scaling.size(*image.size)
    image.draft(None, size)  # a JPEG decodes faster at a half, a quarter or an eighth
    stored = image.size
    image = _upright_rgb(_load(file, image))
    if image.size != stored:
        size, original = size[::-1], original[::-1]
    return Resized(np.array(image.resize(size, Image.Resampling.BILINEAR)), *original)


def read_undecoded(file: ImageFile, scaling: Scaling) -> Undecoded | None:
    """An ordinary JPEG, which any decoder reads alike. All else is for `read_resized` to judge."""
    try:
        image = _open(file)
    except UnreadableImageError:
        return None
    width, height = scaling.size(*image.size)
    if (
        (data := _whole_jpeg(image))
        and image.mode == "RGB"
        and not {"adobe", "progressive"} & image.info.keys()
        and _orientation(image) == 1
        # A larger one is quicker to decode at a reduced size.
        and (image.width < 2 * width or image.height < 2 * height)
    ):
        return Undecoded(data, (height, width), *image.size)
    return None


def read_header(file: ImageFile) -> Header:
    """Raises UnreadableImageError for a file that is no image, or is cut short."""
    image = _open(file)
    width, height = image.size
    if not _whole_jpeg(image):  # only the others need decoding to tell
        _load(file, image)
    orientation = _orientation(image)
    return Header(*((height, width) if orientation >= 5 else (width, height)), orientation)


def _check_length(file: ImageFile, length: int) -> None:
    if length > MAX_FILE_BYTES:
        raise UnreadableImageError(file, "image too large", f"more than {MAX_FILE_BYTES >> 20} MB")


def _whole_jpeg(image: Image.Image) -> bytes | None:
    """The bytes of a JPEG that ends with its end marker."""
    if isinstance(image, JpegImageFile) and isinstance(image.fp, io.BytesIO):
        return data if (data := image.fp.getvalue()).endswith(_JPEG_END) else None
    return None


def _orientation(image: Image.Image) -> int:
    try:
        stated = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (*_DECODING_ERRORS, struct.error):  # viewers show such an image as it is stored
        return 1
    return int(stated) if stated in range(1, 9) else 1


def _list(source: Path) -> Iterator[ImageFile]:
    if source.is_dir():
        for path in _files_under(source):
            if is_image_name(name := path.rpartition(os.sep)[2]):
                yield ImageFile(name.rpartition(".")[0], path)
    elif not source.exists():
        raise InputError(f"{source}: no such folder, zip or image")
    elif is_image_name(source.name):
        yield ImageFile(source.stem, str(source))
    else:
        for member in members(source):
            if is_image_name(name := member.rpartition("/")[2]):
                yield ImageFile(name.rpartition(".")[0], str(source), member)


def _files_under(source: Path) -> Iterator[str]:
    """Hidden folders are left out."""
    if is_remote(source):
        yield from (str(source / name) for name in listing(source) if "/." not in f"/{name}")
        return
    for folder, subfolders, names in os.walk(source, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (f"{folder}{os.sep}{name}" for name in sorted(names))


def is_image_name(name: str) -> bool:
    """Hidden files are not images: macOS leaves a `._NAME.jpg` beside each."""
    return name.lower().endswith(SUFFIXES) and not name.startswith(".")


def _open(file: ImageFile) -> Image.Image:
    too_large = f"more than {MAX_PIXELS:,} pixels"
    try:
        if not (data := read_bytes(file)):
            raise UnreadableImageError(file, "empty image file")
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(file, "image too large", too_large) from error
    except _DECODING_ERRORS as error:
        raise UnreadableImageError(file, "unreadable image", type(error).__name__) from error
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImageError(file, "image too large", too_large)
    return image


def _load(file: ImageFile, image: Image.Image) -> Image.Image:
    try:
        image.load()
    except _DECODING_ERRORS as error:
        raise UnreadableImageError(file, "truncated or damaged image", str(error)) from error
    return image


def _upright_rgb(image: Image.Image) -> Image.Image:
    if (orientation := _orientation(image)) != 1:
        image = image.transpose(_TO_UPRIGHT[orientation])
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip and not scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")
