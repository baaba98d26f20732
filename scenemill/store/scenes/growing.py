"""A store that takes more scenes. Its finished shards never change.

New scenes go into new shards, and the old manifest stands until the next one replaces it, so an
interrupted addition leaves the store as it was. Where two shards have one id, the later one counts,
and the earlier is replaced by a copy without it.
"""

from collections.abc import Container, Iterator
from itertools import count
from pathlib import Path
from typing import TypedDict

from scenemill.schema.errors import InputError
from scenemill.store.dataset import MANIFEST, Dataset, Figures, read_receipts, totals
from scenemill.store.ownership import Origin
from scenemill.store.provenance import Provenance, upgraded
from scenemill.store.scenes import EXTRACTION, HDF5
from scenemill.store.scenes.stored_shard import StoredShard
from scenemill.store.scenes.writing import store_figures
from scenemill.store.shards import (
    SCRATCH,
    ShardWriter,
    finished_shards,
    receipt_path,
    resume_shards,
    shard_name,
)

_Record = TypedDict("_Record", {"the detector": str})


def store_origin(folder: Path, provenance: Provenance) -> Origin:
    """What marks a folder as a store that takes scenes of this provenance."""
    # An attempt that finished no shard does not stand in the way of another.
    discard = () if finished_shards(folder) else (SCRATCH,)
    return Origin(EXTRACTION, _Record, provenance, discard, upgraded)


def finished_in(folder: Path) -> list[StoredShard]:
    """The shards that have a receipt, earliest first."""
    files = {name: file for each in read_receipts(folder) for name, file in each.files.items()}
    return StoredShard.all_in(folder, files)


class GrowingStore:
    """The intact shards of a store's folder, sealed or not. The caller holds the folder.

    Raises InputError if a damaged shard had a scene whose id is not `offered` again.
    """

    def __init__(self, folder: Path, offered: Container[str]) -> None:
        self.folder = folder
        resume_shards(folder, finished_shards(folder))
        self.shards = finished_in(folder)
        self._taken = {shard.number for shard in self.shards}
        sealed = Dataset.open(folder).manifest.files if (folder / MANIFEST).is_file() else {}
        gone = [
            each for each in StoredShard.all_in(folder, sealed) if each.number not in self._taken
        ]
        held = {key for shard in self.shards for key in shard.scene_ids()} if gone else set()
        for shard in gone:
            ids = shard.remembered_ids()
            if absent := [key for key in ids - held if key not in offered]:
                raise InputError(
                    f"{shard.path(HDF5)}: damaged, and this input lacks {len(absent):,} of its "
                    f"images, such as {min(absent)!r}; give them, or restore the shard"
                )
            if ids and ids <= held:  # it was replaced, but the manifest still reads it
                self._taken.add(shard.number)

    def new_names(self, replacing: bool) -> Iterator[str]:
        """Names for new shards. They fill any gaps, unless they are `replacing` earlier scenes."""
        first = max(self._taken, default=-1) + 1 if replacing else 0
        return (shard_name(number) for number in count(first) if number not in self._taken)

    def finish(self) -> Figures:
        """Leaves each id in one shard, and returns the store's figures. Seal it next."""
        shards, seen = finished_in(self.folder), set[str]()
        self._taken.update(shard.number for shard in shards)
        names = self.new_names(replacing=True)
        for shard in reversed(shards):
            ids = set(shard.ids())
            if replaced := ids & seen:
                if replaced != ids:
                    with ShardWriter(self.folder, next(names)) as writer:
                        shard.copy(replaced, writer)
                receipt_path(self.folder, shard.name).unlink()
            seen |= ids
        return store_figures(self.folder, *totals(read_receipts(self.folder)))
