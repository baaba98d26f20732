"""One finished shard of a scene store: what it holds, and how it is copied."""

import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from scenemill.io.files import read_json, sha256
from scenemill.io.paths import local
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import SourceImage
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.records import read_records, read_table
from scenemill.store.scenes import HDF5, PARQUET
from scenemill.store.scenes.hdf5 import SceneShard
from scenemill.store.scenes.parquet import tabulated_in
from scenemill.store.scenes.writing import begun_in_format_1, write_regions, write_sources
from scenemill.store.shards import FileRecord, ShardWriter, is_shard_file
from scenemill.store.tables import IMAGES, VOCABULARY


@dataclass(frozen=True)
class StoredShard:
    """A shard of the store in `folder`, with the checksums of its files by table."""

    folder: Path
    name: str
    checksums: Mapping[str, str]
    size: int  # of all those files, in bytes

    @classmethod
    def all_in(cls, folder: Path, files: Mapping[str, FileRecord]) -> list[Self]:
        """The shards that these files make up, earliest first."""
        found: dict[str, dict[str, FileRecord]] = {}
        for name in map(PurePosixPath, filter(is_shard_file, files)):
            found.setdefault(name.stem, {})[str(name.parent)] = files[str(name)]
        shards = (
            cls(
                folder,
                name,
                {t: f.sha256 for t, f in own.items()},
                sum(f.size for f in own.values()),
            )
            for name, own in found.items()
        )
        return sorted(shards, key=lambda shard: shard.number)

    @property
    def number(self) -> int:
        """Its place in the order in which shards were planned."""
        return int(self.name.rpartition("-")[2])

    def path(self, table: str) -> Path:
        """Its file of a table."""
        return self.folder / table / f"{self.name}{'.h5' if table == HDF5 else '.parquet'}"

    def scenes(self) -> SceneShard:
        """Its HDF5 file. A shard whose images were all rejected has none."""
        return SceneShard(self.path(HDF5), self.checksums[HDF5])

    def scene_ids(self) -> list[str]:
        """The ids of its scenes."""
        return self.scenes().ids if HDF5 in self.checksums else []

    def ids(self) -> list[str]:
        """The ids of its scenes, and of its rejects."""
        return [*self.scene_ids(), *(reject.record for reject in self.rejects())]

    def remembered_ids(self) -> set[str]:
        """The ids of a damaged shard's scenes, from whichever of its files can still be read."""
        with suppress(InputError, OSError):
            return set(self.scene_ids())
        for table in (PARQUET, IMAGES):
            with suppress(InputError, OSError):
                return set(read_table(self.path(table), ["image_id"])[0].to_pylist())
        return set()

    def rejects(self) -> list[Reject]:
        """Its rejects. The record of each is an image's id."""
        return read_records(self.path(REJECTS), Reject) if REJECTS in self.checksums else []

    def sources(self) -> dict[str, SourceImage]:
        """By id, the images that it was extracted from, if they were recorded."""
        found = read_records(self.path(IMAGES), SourceImage) if IMAGES in self.checksums else []
        return {image.image_id: image for image in found}

    def copy(self, without: Collection[str], writer: ShardWriter) -> None:
        """Writes it into a store again, less some images. Raises InputError if it is damaged."""
        for table, checksum in self.checksums.items():
            if sha256(self.path(table)) != checksum:
                raise InputError(f"{self.path(table)}: wrong checksum, so the store is damaged")
        writer.rejects += [reject for reject in self.rejects() if reject.record not in without]
        write_sources(writer, [each for key, each in self.sources().items() if key not in without])
        kept = self._copy_scenes(without, writer) if HDF5 in self.checksums else 0
        writer.count("images", kept + len(writer.rejects))

    def _copy_scenes(self, without: Collection[str], writer: ShardWriter) -> int:
        scenes, has_parquet = SceneShard(self.path(HDF5)), PARQUET in self.checksums
        rows = [row for row in scenes.source_order if scenes.ids[row] not in without]
        writer.counts["boxes"] = boxes = int(scenes.box_counts[rows].sum())
        same_format = begun_in_format_1(self.folder) == begun_in_format_1(writer.folder)
        if len(rows) == len(scenes.ids) and (same_format or not has_parquet):
            shutil.copyfile(local(self.path(HDF5)), writer.file(HDF5, ".h5", len(rows)))
            if has_parquet:
                shutil.copyfile(local(self.path(PARQUET)), writer.file(PARQUET, ".parquet", boxes))
        else:
            tabulated = tabulated_in(self.path(PARQUET)) if has_parquet else ()
            labels = self.folder / VOCABULARY
            vocabulary = read_json(labels, Vocabulary) if labels.is_file() else None
            write_regions(writer, list(map(scenes.read, rows)), tabulated, vocabulary)
        return len(rows)
