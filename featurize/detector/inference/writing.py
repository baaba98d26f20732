"""Shards of scenes, each written while the network works on the next."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.inference.given_boxes import DrawnBoxes, place_boxes
from scenemill.featurize.detector.inference.interface import source_images
from scenemill.io.prefetch import run_ahead
from scenemill.progress import progress_bar
from scenemill.schema.errors import Reject
from scenemill.schema.image import ImageFile, SourceImage
from scenemill.schema.scene import Scene
from scenemill.sources.checksums import shard_checksums
from scenemill.store.scenes.writing import write_results
from scenemill.store.shards import ShardWriter


class _Shard(NamedTuple):
    name: str
    sources: list[SourceImage]
    found: list[Scene | Reject]


def extract_shards(
    extractor: Extractor,
    shards: Mapping[str, Sequence[ImageFile]],
    folder: Path,
    boxes: Mapping[str, DrawnBoxes] | None = None,
) -> list[str]:
    """Writes the shards, and returns their names."""

    # A file is hashed before it is read, so one that changes meanwhile is seen to have changed.
    def hashed(name: str) -> _Shard:
        checksums = shard_checksums(folder, name, shards[name])
        digests = {key: boxes[key].digest for key in checksums if key in boxes} if boxes else {}
        return _Shard(name, source_images(extractor.detector, checksums, digests), [])

    extracted = (
        shard._replace(found=_extract(extractor, shard.name, shards[shard.name], boxes))
        for shard in run_ahead(hashed, shards, threads=1, ahead=1)
    )
    return list(run_ahead(partial(_write, extractor, folder), extracted, threads=1, ahead=1))


def _extract(
    extractor: Extractor,
    name: str,
    files: Sequence[ImageFile],
    boxes: Mapping[str, DrawnBoxes] | None,
) -> list[Scene | Reject]:
    placed, rejects = (None, []) if boxes is None else place_boxes(files, boxes)
    found: list[Scene | Reject] = [*rejects]
    unfit = {reject.record for reject in rejects}
    with progress_bar(f"images of {name}", len(files)) as show:  # a CPU takes minutes for a shard
        for each in extractor.scenes([f for f in files if f.image_id not in unfit], placed):
            found.append(each)
            show(len(found))
    return found


def _write(extractor: Extractor, folder: Path, shard: _Shard) -> str:
    settings, visual = extractor.settings, extractor.settings.kind == "visual"
    with ShardWriter(folder, shard.name) as writer:
        options = settings.parquet, extractor.vocabulary, settings.top_k, visual
        write_results(writer, shard.found, shard.sources, *options)
    return shard.name
