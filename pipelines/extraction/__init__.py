"""Scenes for any images: a call that writes a store, and a Beam transform."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import xxhash

from scenemill.featurize.detector.inference.given_boxes import read_boxes
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import DetectorName, open_detector
from scenemill.io.paths import Location, as_path, is_path
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import ShardedJob, Shards, Written
from scenemill.pipelines.extraction.addition import Addition
from scenemill.pipelines.extraction.shards import ExtractorKey, split_images, unload
from scenemill.schema.counts import REJECTS, account, skip_counts
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import IdScheme, ImageFile
from scenemill.sources.image_files import list_images, listed_images
from scenemill.sources.image_list import ImageList
from scenemill.sources.walking import Skipped
from scenemill.store.dataset import Dataset, Figures
from scenemill.store.scenes import HDF5
from scenemill.store.scenes.growing import store_origin

if TYPE_CHECKING:
    from scenemill.pipelines.extraction.transform import ExtractScenes

__all__ = ["ExtractScenes", "extract"]

_OTHER_PARTS = "images of the other parts"


def extract(
    images: Location | Iterable[Location],
    detector: DetectorName,
    out: Location,
    settings: SceneSettings | None = None,
    boxes: Location | None = None,
    execution: Execution | None = None,
    vocabulary: Location | None = None,
    *,
    ids: IdScheme = "stem",
    part: tuple[int, int] = (0, 1),
    force: bool = False,
) -> Dataset:
    """Writes or adds to a scene store, as `scenemill.extract` describes.

    Beside the store's own figures, those of the result say what became of this call's files.
    """
    folder, execution, skipped, notes = as_path(out), execution or Execution(), Skipped(), Skipped()
    is_one = isinstance(images, str | os.PathLike) or is_path(images)
    source = as_path(str(images)).absolute() if is_one else None
    files = _list(source, images, ids, part, skipped)
    given = read_boxes(as_path(boxes), ids, notes) if boxes else None
    if given is not None:
        notes["ids without an image"] = absent = int((files.find(list(given)) < 0).sum())
        if absent == len(given) and not skipped[_OTHER_PARTS]:
            first = files.files(files.rows[:1])[0].image_id
            raise InputError(f"{boxes}: names none of the images, whose ids are such as {first!r}")
    key = ExtractorKey.of(open_detector(detector, vocabulary), settings or SceneSettings())
    addition: Addition
    outcomes: Figures = {}

    def split() -> Shards:
        nonlocal addition
        addition = Addition(folder, files, given, force)
        return split_images(key, files, addition.rows, addition.names, folder, execution, given)

    def finish(written: Written) -> Figures:
        unload()
        figures = addition.store.finish()
        used, counts = addition.outcomes()
        outcomes.update(
            added=written.rows[HDF5], **account(used, {**counts, **skip_counts(skipped)})
        )
        if addition.unchecked:
            outcomes["kept without a record of their bytes"] = addition.unchecked
        return figures

    origin = store_origin(folder, key.provenance(given is not None))
    store = ShardedJob(split, finish, origin, [source]).run(folder, execution)
    if not (outcomes["used"] or skipped[_OTHER_PARTS]):
        reject = next(each for each in store.records(REJECTS, Reject) if each.record in files)
        cause = f"every image was rejected, such as {reject.source}: {reject.reason}"
        raise InputError(f"{source or 'images'}: {cause}")
    store.manifest.figures.update(outcomes, **notes)
    return store


def _list(
    source: Path | None, paths: Any, ids: IdScheme, part: tuple[int, int], skipped: Skipped
) -> ImageList:
    index, parts = part
    if ids not in get_args(IdScheme):
        raise InputError(f"ids: expected stem or path, not {ids!r}")
    if not 0 <= index < parts:
        raise InputError(f"part {index}/{parts}: expected I/N, with I from 0 to N - 1")

    def own(files: Iterable[ImageFile]) -> Iterator[ImageFile]:
        """By a hash of the id, so that an image stays in its part when others are added."""
        for file in files:
            if parts == 1 or xxhash.xxh3_64_intdigest(file.image_id.encode()) % parts == index:
                yield file
            else:
                skipped[_OTHER_PARTS] += 1

    found = list_images(source, ids, skipped) if source else listed_images(paths, Path(), ids)
    if not (files := ImageList(own(found), skipped)) and not skipped[_OTHER_PARTS]:
        others = "".join(f"; skipped {count:,} {why}" for why, count in skipped.most_common(3))
        raise InputError(f"{source or 'images'}: holds no images{others}")
    return files


def __getattr__(name: str) -> object:
    """Loads the transform on demand, since `extract` starts a second sooner without Beam."""
    if name != "ExtractScenes":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from scenemill.pipelines.extraction.transform import ExtractScenes

    return ExtractScenes
