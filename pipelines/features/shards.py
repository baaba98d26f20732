"""Fills a folder with the scene shards of a feature file, one for each of its parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from scenemill.io.files import read_json
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import Shards, Written, write_shards
from scenemill.pipelines.features.conversion import Conversion
from scenemill.schema.counts import reason_key
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.regions import BOXES, FEATURES, Regions
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.features.source import FeatureSource, Part
from scenemill.store.provenance import DETECTOR, IMPORTED
from scenemill.store.scenes import HDF5
from scenemill.store.scenes.hdf5 import VECTORS, SceneShard
from scenemill.store.scenes.parquet import TABULATED
from scenemill.store.scenes.writing import describe_store, write_regions
from scenemill.store.shards import (
    ShardWriter,
    intact_receipt,
    receipt_path,
    shard_name,
)
from scenemill.store.tables import VOCABULARY

_PARTS_A_SECOND = 5  # GQA's layout has 16 parts, however small it is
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
    folder: Path
    execution: Execution

    def split(self) -> Shards:
        """Describes the store, and splits the source."""
        kind, labelled = self.conversion.kind, self.conversion.labelled
        size = self.conversion.size(self.vocabulary)
        provenance = {DETECTOR: "", IMPORTED: self.source.layout}
        describe_store(self.folder, kind, size, self.vocabulary, labelled, provenance)
        return self._shards({})

    def drop_repeats(self, written: Written) -> Written:
        """Writes again the shards that repeat an id. A part cannot know those of earlier parts."""
        seen, repeats = set[str](), {}
        for path in written.files.get(HDF5, ()):
            if again := seen.intersection(ids := SceneShard(path).ids):
                repeats[path.stem] = again
                receipt = intact_receipt(self.folder, path.stem)
                receipt_path(self.folder, path.stem).unlink()
                for name in receipt.files if receipt else ():
                    (self.folder / name).unlink()
            seen.update(ids)
        return write_shards(self._shards(repeats), self.execution) if repeats else written

    def _shards(self, repeats: Mapping[str, set[str]]) -> Shards:
        parts = ((shard_name(index), part) for index, part in enumerate(self.source.parts()))
        tasks = (
            (name, partial(_write_part, self.conversion, part, repeats.get(name, set())))
            for name, part in parts
        )
        if self.source.sequential:
            return Shards("import", self.folder, tasks)
        return Shards("import", self.folder, planned := dict(tasks), len(planned) / _PARTS_A_SECOND)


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
            writer.counts.update(reason_key("mended", how) for how in image.mended)
        if len(writer.rejects) > _MOST_REJECTS:
            last = writer.rejects[-1]
            cause = f"over {_MOST_REJECTS:,} records close together are malformed"
            raise InputError(f"{last.source}: {cause}; {last.record!r} has {last.reason}")
    writer.count("images", len(images) + len(writer.rejects))
    writer.counts["boxes"] = sum(len(image.arrays[BOXES]) for image in images.values())
    # Imported vectors run to tens of gigabytes, so they are kept once.
    write_regions(writer, list(images.values()), TABULATED - {VECTORS, FEATURES}, vocabulary)
