"""Compares the images that `extract` is given with those that its store has already."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from scenemill.featurize.detector.inference.given_boxes import DrawnBoxes
from scenemill.io.files import read_json
from scenemill.schema.counts import reason_key
from scenemill.schema.errors import InputError
from scenemill.schema.image import ImageFile, SourceImage
from scenemill.sources.checksums import Checksums, digest, shard_checksums
from scenemill.sources.image_files import image_id
from scenemill.sources.image_list import ImageList
from scenemill.store.dataset import MANIFEST, Dataset
from scenemill.store.provenance import Provenance
from scenemill.store.scenes import EXTRACTION
from scenemill.store.scenes.growing import GrowingStore, finished_in
from scenemill.store.scenes.stored_shard import StoredShard

_OLD_MEMORY = ".checksums.json"  # where format 1 kept its images' hashes


class Addition:
    """The `rows` that are left to extract. A reject whose file or boxes changed is tried again.

    Raises InputError for a scene whose file or boxes changed, unless `force` replaces it.
    """

    def __init__(
        self, folder: Path, images: ImageList, boxes: Mapping[str, DrawnBoxes] | None, force: bool
    ) -> None:
        self.store, self._images, self._boxes = GrowingStore(folder, images), images, boxes or {}
        self.unchecked = 0  # scenes of format 1 whose images' hashes are lost
        met, done = np.zeros((2, images.rows.max(initial=0) + 1), bool)
        changed: list[str] = []
        for shard in reversed(self.store.shards):
            scenes = set(shard.scene_ids())
            rows = images.find(shard.ids())
            files = images.files(rows := rows[(rows >= 0) & ~met[rows]])
            met[rows], done[rows] = True, self._same(shard, files, scenes)
            differing = (file for file, same in zip(files, done[rows], strict=True) if not same)
            changed += [str(file) for file in differing if file.image_id in scenes]
        if changed and not force:
            raise InputError(
                f"{min(changed)}: {folder} has this id from other bytes or boxes ({len(changed):,} "
                "such in all); --force replaces those scenes, and --ids path tells folders apart"
            )
        self.rows = images.rows[~done[images.rows]]
        self.names = self.store.new_names(replacing=bool((met != done).any()))

    def outcomes(self) -> tuple[int, Counter[str]]:
        """How many of the images now have a scene, and the counts of the others by reason."""
        used, counts = 0, Counter[str]()
        for shard in finished_in(self.store.folder):
            used += int((self._images.find(shard.scene_ids()) >= 0).sum())
            own = (reject for reject in shard.rejects() if reject.record in self._images)
            counts.update(reason_key("rejected", reject.reason) for reject in own)
        if missing := len(self._images) - used - counts.total():
            cause = f"another job wrote shards here meanwhile, and {missing:,} images are missing"
            raise InputError(f"{self.store.folder}: {cause}; run this again")
        return used, counts

    def _same(self, shard: StoredShard, files: list[ImageFile], scenes: set[str]) -> list[bool]:
        """Whether each file, with its boxes, is what the shard was made from."""
        before = shard.sources() or self._of_format_1
        now = shard_checksums(shard.folder, shard.name, [f for f in files if f.image_id in before])
        self.unchecked += sum(f.image_id in scenes and f.image_id not in now for f in files)

        def same(key: str) -> bool:
            boxes = self._boxes[key].digest if key in self._boxes else ""
            if key not in now:
                return key in scenes
            return (before[key].sha256, before[key].boxes) == (now[key], boxes)

        return [same(file.image_id) for file in files]

    @cached_property
    def _of_format_1(self) -> dict[str, SourceImage]:
        """Format 1 kept one hash of all its images, and only mostly a memory of each one's."""
        folder = self.store.folder
        remembered = Checksums(folder / _OLD_MEMORY).remembered()
        hashes = {image_id(path): checksum for path, checksum in remembered.items()}
        if (
            not hashes
            and (folder / MANIFEST).is_file()
            and Dataset.open(folder).manifest.format_version == 1
        ):
            rows = self._images.find([key for shard in self.store.shards for key in shard.ids()])
            if (rows >= 0).all():
                hashes = Checksums().of_images(self._images.files(rows))
                if digest(hashes) != read_json(folder / EXTRACTION, Provenance)["the images"]:
                    hashes = dict.fromkeys(hashes, "one of these has changed")
        return {key: SourceImage(key, checksum) for key, checksum in hashes.items()}
