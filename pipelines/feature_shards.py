"""Fills a folder with the scene shards of a feature file, one for each of its parts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from scenemill.pipelines.execution import Execution
from scenemill.pipelines.feature_conversion import Conversion
from scenemill.pipelines.sharding import Task, write_shard, write_shards
from scenemill.progress import console
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.regions import BOXES, FEATURES, Regions
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.features.source import FeatureSource, Part
from scenemill.store.box_table import TABULATED
from scenemill.store.dataset import Figures, read_receipts, totals
from scenemill.store.files import read_json
from scenemill.store.scene_shards import VECTORS, SceneShard
from scenemill.store.scenes import HDF5, describe_store, write_regions
from scenemill.store.shards import (
    ShardWriter,
    intact_receipt,
    receipt_path,
    resume_shards,
    shard_name,
)
from scenemill.store.tables import VOCABULARY

PARALLEL_PARTS = 20
"""Fewer are read sooner than workers can start. GQA's layout has 16, however small it is."""
_SEARCHED_IMAGES = 1000
_MOST_REJECTS = 100_000  # in one part, which holds some hundred real images


def first_image(path: Path, source: FeatureSource) -> Regions:
    """The first sound image that has boxes, which shows what arrays the others must have."""
    fault = ""
    images = (image for part in source.parts() for image in part())
    for image in islice(images, _SEARCHED_IMAGES):
        if isinstance(image, Reject):
            fault = fault or f"; {image.record!r} has {image.reason} ({image.detail})"
        elif len(image.arrays[BOXES]):
            return image
    raise InputError(f"{path}: begins with no image that can be read{fault.replace(' ()', '')}")


@dataclass(frozen=True)
class FeatureShards:
    """Of images with the same id the first is kept, and the others are rejects."""

    source: FeatureSource
    conversion: Conversion
    vocabulary: Vocabulary | None

    def write(self, folder: Path, execution: Execution) -> Figures:
        """Writes the shards that `folder` lacks."""
        size = self.conversion.size(self.vocabulary)
        describe_store(
            folder, self.conversion.kind, size, self.vocabulary, self.conversion.labelled
        )
        self._write_unfinished(folder, execution, {})
        # A part cannot know the ids of earlier parts, so one that repeats some is written again.
        if repeats := _repeats(folder):
            for shard in repeats:
                receipt = intact_receipt(folder, shard)
                receipt_path(folder, shard).unlink()
                for name in receipt.files if receipt else ():
                    (folder / name).unlink()
            self._write_unfinished(folder, execution, repeats)
        rows, counts = totals(read_receipts(folder))
        return {"scenes": rows[HDF5], "boxes": counts["boxes"], "vector size": size}

    def _write_unfinished(
        self, folder: Path, execution: Execution, repeats: Mapping[str, set[str]]
    ) -> None:
        tasks = self._tasks(repeats)
        if self.source.sequential:
            _write_in_order(folder, tasks)
        else:
            planned = dict(tasks)
            write_shards("import", folder, planned, execution, len(planned) >= PARALLEL_PARTS)

    def _tasks(self, repeats: Mapping[str, set[str]]) -> Iterator[tuple[str, Task]]:
        for index, part in enumerate(self.source.parts()):
            shard = shard_name(index)
            yield shard, partial(_write_part, self.conversion, part, repeats.get(shard, set()))


def _write_in_order(folder: Path, tasks: Iterable[tuple[str, Task]]) -> None:
    with console.status("import") as status:  # a stream's length is not known
        for shard, task in tasks:
            status.update(f"import {shard}")
            resume_shards(folder, [shard])
            write_shard(folder, shard, task)


def _write_part(
    conversion: Conversion,
    part: Part,
    earlier: set[str],
    writer: ShardWriter,
) -> None:
    vocabulary = read_json(writer.folder / VOCABULARY, Vocabulary) if conversion.labelled else None
    images: dict[str, Regions] = {}
    for found in part():
        image = conversion.convert(found, vocabulary) if isinstance(found, Regions) else found
        if isinstance(image, Reject):
            writer.rejects.append(image)
        elif image.image_id in images or image.image_id in earlier:
            writer.rejects.append(Reject(conversion.source, image.image_id, "a repeated image id"))
        else:
            images[image.image_id] = image
        if len(writer.rejects) > _MOST_REJECTS:
            last = writer.rejects[-1]
            cause = f"over {_MOST_REJECTS:,} records close together are malformed"
            raise InputError(f"{last.source}: {cause}; {last.record!r} has {last.reason}")
    writer.counts["images read"] = len(images) + len(writer.rejects)
    writer.counts["images rejected"] = len(writer.rejects)
    writer.counts["boxes"] = sum(len(image.arrays[BOXES]) for image in images.values())
    # Imported vectors run to tens of gigabytes, so they are kept once.
    write_regions(writer, list(images.values()), TABULATED - {VECTORS, FEATURES}, vocabulary)


def _repeats(folder: Path) -> dict[str, set[str]]:
    """For each shard, the ids that an earlier one has too."""
    seen: set[str] = set()
    repeats = {}
    for path in sorted((folder / HDF5).glob("[!.]*.h5")):
        ids = SceneShard(path).ids
        if again := seen.intersection(ids):
            repeats[path.stem] = again
        seen.update(ids)
    return repeats
