"""Decodes images, from files and from archives."""

import io
import stat
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile

from scenemill.io.paths import as_path, is_remote
from scenemill.schema.errors import Reject
from scenemill.schema.image import ImageFile, Scaling
from scenemill.sources.archives import UNPACKING_ERRORS, member_sizes, open_member
from scenemill.sources.image_files import image_formats

MAX_PIXELS = 64_000_000
MAX_FILE_BYTES = 256 << 20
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


def read_bytes(file: ImageFile) -> bytes:
    """The encoded image. Raises UnreadableImageError if it is missing, too large or damaged."""
    try:
        if file.member:
            _check_length(file, length := member_sizes(file.path)[file.member])
            with open_member(file.path, file.member) as packed:
                return packed.read(length + 1)  # a bound, in case the archive understates it
        path = as_path(file.path)
        if not is_remote(path):  # there, asking would double the requests
            if not stat.S_ISREG((status := path.stat()).st_mode):
                raise UnreadableImageError(file, "unreadable image", "not a plain file")
            _check_length(file, status.st_size)
        return path.read_bytes()
    except UNPACKING_ERRORS as error:
        raise UnreadableImageError(file, "unreadable image", type(error).__name__) from error
    except OSError as error:
        if is_remote(file.path) and not isinstance(error, FileNotFoundError):
            raise  # an outage is no fault of the image's
        cause = "no such file, or a broken link" if isinstance(error, FileNotFoundError) else None
        raise UnreadableImageError(
            file, "unreadable image", cause or error.strerror or ""
        ) from error


def read_image(file: ImageFile) -> np.ndarray:
    """Upright RGB pixels, (height, width, 3) uint8. Raises UnreadableImageError."""
    return np.array(_upright_rgb(_load(file, _open(file))))


def read_resized(file: ImageFile, scaling: Scaling) -> Resized:
    """As `read_image`, at the size that `scaling` gives."""
    image = _open(file)
    original, size = image.size, scaling.size(*image.size)
    image.draft(None, size)  # a JPEG decodes faster at a half, a quarter or an eighth
    if _orientation(_load(file, image)) >= 5:
        size, original = size[::-1], original[::-1]
    image = _upright_rgb(image)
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
    except Exception:  # viewers show such an image as it is stored
        return 1
    return int(stated) if stated in range(1, 9) else 1


def _open(file: ImageFile) -> Image.Image:
    too_large = f"more than {MAX_PIXELS:,} pixels"
    if not (data := read_bytes(file)):
        raise UnreadableImageError(file, "empty image file")
    try:
        image = Image.open(io.BytesIO(data), formats=image_formats())
    except Image.DecompressionBombError as error:
        raise UnreadableImageError(file, "image too large", too_large) from error
    except Exception as error:  # Pillow's decoders have no one error for damage
        raise UnreadableImageError(file, "unreadable image", type(error).__name__) from error
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImageError(file, "image too large", too_large)
    return image


def _load(file: ImageFile, image: Image.Image) -> Image.Image:
    try:
        image.load()
    except MemoryError:
        raise
    except Exception as error:
        raise UnreadableImageError(file, "truncated or damaged image", str(error)) from error
    # Nothing says which of such numbers is black and which is white.
    if image.mode == "F" or (image.mode == "I" and (np.asarray(image) >> 16).any()):
        raise UnreadableImageError(file, "pixels that are floats, or wider than 16 bits")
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
