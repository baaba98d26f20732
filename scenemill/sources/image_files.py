"""Finds image files in folders, archives and lists of paths, and gives each its id."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from PIL import Image

from scenemill.io.paths import Location, as_path, is_remote
from scenemill.schema.errors import InputError
from scenemill.schema.image import IdScheme, ImageFile
from scenemill.sources.archives import is_archive
from scenemill.sources.lines import read_lines, stream_lines
from scenemill.sources.walking import Skipped, kind_of_file, walk

# Pillow knows these, but needs another program to decode them, or another of its own decoders.
_NOT_DECODED = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}


@cache
def image_formats() -> tuple[str, ...]:
    """The names of the formats that Pillow decodes by itself."""
    Image.init()
    return tuple(name for name in Image.ID if name not in _NOT_DECODED)


def is_image_name(name: str) -> bool:
    """Whether a file's suffix is that of a format in `image_formats`."""
    return name[name.rfind(".") :].lower() in _suffixes()


def find_images(
    sources: Iterable[Path], ids: IdScheme = "stem", skipped: Skipped | None = None
) -> dict[str, ImageFile]:
    """The images of folders and archives, by id, in order. All other files are `skipped`.

    Visual Genome and GQA hold the same photographs, so of two sources the first wins. Within one
    source, two images with one id raise InputError.
    """
    found: dict[str, ImageFile] = {}
    skipped = Skipped() if skipped is None else skipped
    for source in sources:
        own: dict[str, ImageFile] = {}
        for file in list_images(source, ids, skipped):
            if (other := own.setdefault(file.image_id, file)) is not file:
                raise repeated_id(file, other)
        if again := len(own.keys() & found.keys()):
            skipped["images whose id an earlier source has"] += again
        found = own | found
    return dict(sorted(found.items()))


def list_images(source: Path, ids: IdScheme, skipped: Skipped) -> Iterator[ImageFile]:
    """Yields the images of a folder, an archive, a `.txt` list of paths or a file, unsorted."""
    if not source.exists():
        raise InputError(f"{source}: no such folder, archive or image")
    root, is_folder = str(source).rstrip("/"), source.is_dir()
    if is_folder or is_archive(source):
        for name in walk(source, skipped):
            if not is_image_name(name):
                skipped[kind_of_file(name)] += 1
            elif is_folder:
                yield _checked(ImageFile(image_id(name, ids), f"{root}/{name}"))
            else:
                yield _checked(ImageFile(image_id(name, ids), root, name))
    elif source.suffix.lower() == ".txt":
        yield from listed_images((line for _, line in stream_lines(source)), source.parent, ids)
    else:
        yield _checked(ImageFile(source.stem, root))


def listed_images(paths: Iterable[Location], folder: Path, ids: IdScheme) -> Iterator[ImageFile]:
    """Yields an `ImageFile` for each path. Relative paths, and ids from paths, go from `folder`."""
    root = str(folder.absolute()).rstrip("/") + "/"
    for path in map(str, paths):
        if is_remote(path) or is_remote(root):
            path = str(as_path(path if is_remote(path) else root + path))
        else:
            path = os.path.normpath(path if path.startswith("/") else root + path)
        name = path.removeprefix(root).rpartition("://")[2].lstrip("/")
        yield _checked(ImageFile(image_id(name, ids), path))


def image_id(name: str, ids: IdScheme = "stem") -> str:
    """The id of the file with this relative name: its last part or all of it, less the suffix."""
    start, dot = name.rfind("/") + 1, name.rfind(".")
    return name[0 if ids == "path" else start : dot if dot > start else None]


def repeated_id(file: ImageFile, other: ImageFile) -> InputError:
    """The error for two images with one id, with the way out."""
    first, second = sorted((str(file), str(other)))
    neighbours = first.rpartition("/")[0] == second.rpartition("/")[0]
    advice = "keep or rename one" if neighbours else "`extract --ids path` tells them apart"
    return InputError(f"{second}: has the same id as {first}; {advice}")


def read_image_ids(path: Path) -> set[str]:
    """From a text file with an id, or the name of an image file, on each line."""
    return {image_id(line) if is_image_name(line) else line for _, line in read_lines(path)}


@cache
def _suffixes() -> frozenset[str]:
    formats = {*image_formats(), "MPO"}  # the JPEG decoder reads MPO
    return frozenset(suffix for suffix, name in Image.EXTENSION.items() if name in formats)


def _checked(file: ImageFile) -> ImageFile:
    if "\0" in (name := str(file)):
        raise InputError(f"{name!r}: not a path; save a list of paths as UTF-8")
    if not name.isascii() and name != name.encode(errors="replace").decode():
        raise InputError(f"{file}: its name is not UTF-8; rename it")
    return file
