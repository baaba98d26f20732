"""Shards of scenes, each written while the network works on the next."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.inference.given_boxes import GivenBoxes
from scenemill.io.prefetch import run_ahead
from scenemill.progress import progress_bar
from scenemill.schema.errors import Reject
from scenemill.schema.image import ImageFile
from scenemill.schema.scene import Scene
from scenemill.store.scenes import write_scenes
from scenemill.store.shards import ShardWriter


def extract_shards(
    extractor: Extractor,
    shards: Mapping[str, Sequence[ImageFile]],
    folder: Path,
    boxes: GivenBoxes | None = None,
) -> list[str]:
    """Writes the shards, and returns their names."""
    extracted = ((name, _extract(extractor, name, files, boxes)) for name, files in shards.items())
    return list(run_ahead(partial(_write, extractor, folder), extracted, threads=1, ahead=1))


def _extract(
    extractor: Extractor, name: str, files: Sequence[ImageFile], boxes: GivenBoxes | None
) -> list[Scene | Reject]:
    found = []
    with progress_bar(f"images of {name}", len(files)) as show:  # a CPU takes minutes for a shard
        for each in extractor.scenes(files, boxes):
            found.append(each)
            show(len(found))
    return found


def _write(extractor: Extractor, folder: Path, shard: tuple[str, list[Scene | Reject]]) -> str:
    (name, found), settings = shard, extractor.settings
    scenes = [each for each in found if isinstance(each, Scene)]
    with ShardWriter(folder, name) as writer:
        writer.rejects += [each for each in found if isinstance(each, Reject)]
        writer.count("images", len(found))
        writer.counts["boxes"] += sum(len(scene.boxes) for scene in scenes)
        visual = settings.kind == "visual"
        write_scenes(writer, scenes, settings.parquet, extractor.vocabulary, settings.top_k, visual)
    return name
