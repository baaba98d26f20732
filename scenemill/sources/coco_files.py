"""A data set in COCO's format: which files are which split, and which image each entry means."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path

from scenemill.schema.errors import InputError
from scenemill.schema.image import IdScheme, ImageFile
from scenemill.sources.coco import read_coco
from scenemill.sources.gqa import RawGraph, RawObject
from scenemill.sources.image_files import image_id, list_images
from scenemill.sources.settings import CocoFiles
from scenemill.sources.walking import Skipped

_SPLITS = {"train": r"train", "val": r"(?<![a-z])(mini)?val", "test": r"(?<![a-z])test"}


def coco_files(annotations: Sequence[Path], images: Sequence[Path], root: Path) -> CocoFiles:
    """Sorts the files under `root` into splits, by their names or else by their folders'.

    A file that names no split is for training. Those of test are held out if there is no val.
    """
    # COCO's own download also has captions and keypoints of the same images.
    annotations = [path for path in annotations if path.name.startswith("instances")] or annotations
    found: dict[str, list[Path]] = {split: [] for split in _SPLITS}
    for path in annotations:
        parts = reversed(str(path).removeprefix(str(root)).lower().split("/"))
        named = ([split for split in _SPLITS if re.search(_SPLITS[split], part)] for part in parts)
        if len(splits := next(filter(None, named), ["train"])) > 1:
            raise InputError(f"{path}: its name says {' and '.join(splits)}; name one split")
        found[splits[0]].append(path)
    ids: IdScheme = "stem" if images and all(map(_has_unique_stems, images)) else "path"
    train, val = tuple(found["train"]), tuple(found["val"] or found["test"])
    return CocoFiles(images=tuple(images), train=train, val=val, ids=ids)


def coco_graphs(
    path: Path, files: Mapping[str, ImageFile], ids: IdScheme, skipped: Skipped
) -> Iterator[RawGraph]:
    """A graph for each image of an annotation file, under the id of its file among `files`."""
    namesakes = defaultdict(list)
    for file in files.values():
        namesakes[file.image_id.rpartition("/")[2]].append(file)
    for image in read_coco(path, skipped):
        candidates = namesakes.get(image_id(image.file_name), [])
        key = (
            _meant(path, image.file_name, candidates)
            if candidates
            else image_id(image.file_name, ids)
        )
        objects = {
            each.object_id: RawObject(each.name, *each[2:6], each.attributes, crowd=each.crowd)
            for each in image.objects
        }
        width, height = image.size or (0, 0)
        yield RawGraph(width, height, objects, image_id=key)


def _has_unique_stems(source: Path) -> bool:
    stems = [file.image_id for file in list_images(source, "stem", Skipped())]
    return len(stems) == len(set(stems))


def _shared_start(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def _meant(annotations: Path, file_name: str, candidates: list[ImageFile]) -> str:
    """Of files with one name, the one whose path ends most like `file_name`, or lies nearest."""

    def closeness(file: ImageFile) -> tuple[int, int, bool]:
        parts = str(file).split("/")
        return (
            _shared_start(parts[::-1], file_name.split("/")[::-1]),
            _shared_start(parts, str(annotations).split("/")),
            any(part.lower() in annotations.name.lower() for part in file.image_id.split("/")[:-1]),
        )

    best, *others = (
        sorted(candidates, key=closeness, reverse=True) if candidates[1:] else candidates
    )
    if others and closeness(best) == closeness(others[0]):
        raise InputError(
            f"{annotations}: {file_name!r} may be {best} or {others[0]}; "
            "put its folder in file_name"
        )
    return best.image_id
