"""Plans how the shards of other stores go into one, so that each id ends up there once."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from scenemill.schema.errors import InputError
from scenemill.store.scenes.growing import GrowingStore
from scenemill.store.scenes.stored_shard import StoredShard
from scenemill.store.shards import ShardWriter


class Union:
    """The `tasks` that copy shards into a store, less what it has. The caller holds the folder.

    A scene takes the place of a reject with its id, and of two equal scenes one is kept. Two that
    differ raise InputError, unless `force` keeps the later.
    """

    def __init__(self, folder: Path, shards: Sequence[StoredShard], force: bool) -> None:
        self.store = GrowingStore(folder, {key for shard in shards for key in shard.scene_ids()})
        self.added = self.repeated = 0
        self._force, self._replacing = force, False
        self._scenes = {key: shard for shard in self.store.shards for key in shard.scene_ids()}
        self._rejected = {each.record for shard in self.store.shards for each in shard.rejects()}
        copies = [task for shard in shards if (task := self._plan(shard))]
        self.tasks = dict(zip(self.store.new_names(self._replacing), copies, strict=False))

    def _plan(self, shard: StoredShard) -> Callable[[ShardWriter], None] | None:
        ids = shard.scene_ids()
        rejected = {reject.record for reject in shard.rejects()} - {*ids}
        same = self._held_already(shard, ids)
        new = [key for key in ids if key not in same]
        without = same | set(filter(self._knows, rejected))
        self.added, self.repeated = self.added + len(new), self.repeated + len(same)
        self._replacing |= any(map(self._knows, new))
        self._scenes |= dict.fromkeys(new, shard)
        self._rejected |= rejected
        return partial(shard.copy, without) if new or rejected - without else None

    def _knows(self, image_id: str) -> bool:
        return image_id in self._scenes or image_id in self._rejected

    def _held_already(self, shard: StoredShard, ids: list[str]) -> set[str]:
        by_holder: dict[int, list[str]] = {}
        for key in filter(self._scenes.__contains__, ids):
            by_holder.setdefault(id(self._scenes[key]), []).append(key)
        held = set[str]()
        for keys in by_holder.values():
            held |= _same_scenes(shard, holder := self._scenes[keys[0]], keys)
            if (changed := {*keys} - held) and not self._force:
                raise InputError(
                    f"{shard.folder}: its scene {min(changed)!r} is not the one in "
                    f"{holder.folder}; give the images other ids, "
                    "or force the later one to replace the other"
                )
        return held


def _same_scenes(one: StoredShard, other: StoredShard, keys: list[str]) -> set[str]:
    """Those made from the same bytes, or if these were not recorded, with the same numbers."""
    ours, theirs = one.sources(), other.sources()
    if all(key in ours and key in theirs for key in keys):
        return {key for key in keys if ours[key] == theirs[key]}
    files = one.scenes(), other.scenes()

    def equal(key: str) -> bool:
        left, right = (file.read(file.ids.index(key)).arrays for file in files)
        return all(np.array_equal(left[name], right[name]) for name in left.keys() & right.keys())

    return set(filter(equal, keys))
