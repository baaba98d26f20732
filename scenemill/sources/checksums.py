"""Raw inputs count by content. Their hashes are remembered by size and time of change."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import batched
from multiprocessing.pool import ThreadPool
from pathlib import Path

import msgspec

from scenemill.io.files import read_json, write_json
from scenemill.io.paths import Stamp, as_path, is_remote, listing, stamp_from
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.schema.image import ImageFile
from scenemill.sources.archives import container, is_zip, members, open_binary
from scenemill.sources.images import UnreadableImageError, read_bytes

_DISK_TICK, _STORE_TICK = 50_000_000, 2_000_000_000  # nanoseconds


class Checksums:
    """SHA-256 of files, folders and images, with a memory in `memo`."""

    def __init__(self, memo: Path) -> None:
        self._memo = memo
        self._known: dict[str, tuple[Stamp, str]] = {}
        self._foreign = memo.exists()
        with suppress(InputError):  # a damaged memory, or another's file, only costs time
            if self._foreign:
                self._known, self._foreign = read_json(memo, dict[str, tuple[Stamp, str]]), False
        self._changed = False

    def of_paths(self, paths: Sequence[Path]) -> dict[Path, str]:
        """A packed file has the hash of its content, and a folder that of its files."""
        with ThreadPool() as pool:  # unlike an executor, Ctrl-C does not wait for a huge file
            return dict(zip(paths, pool.map(self._of_path, paths, 1), strict=True))

    def of_images(self, files: Iterable[ImageFile]) -> dict[str, str]:
        """By image id."""
        hashes, unknown = {}, []
        stamp_of = _stamper()
        for file in files:
            stamp = stamp_of(file.path)
            if known := self._recall(str(file), stamp):
                hashes[file.image_id] = known
            else:
                unknown.append((file, stamp))
        # Threads pay only where each read waits for the network.
        remote = any(is_remote(file.path) for file, _ in unknown)
        with ThreadPool(16) as pool, progress_bar("checksums", len(unknown)) as show:
            for done, batch in enumerate(batched(unknown, 1000)):
                values = (pool.map if remote else map)(_of_image, [file for file, _ in batch])
                for (file, stamp), value in zip(batch, values, strict=True):
                    hashes[file.image_id] = self._remember(str(file), stamp, value)
                show(done * 1000)
        return hashes

    def save(self) -> None:
        """Keeps what was learned for the next run."""
        if self._changed and not self._foreign:
            write_json(self._memo, self._known, indent=-1)
            self._changed = False

    def _of_path(self, path: Path) -> str:
        if path.is_dir():
            names = [name for name in listing(path) if "/." not in f"/{name}"]
            return digest({name: self._of_path(path / name) for name in names})
        stamp = stamp_from(container(path).stat())
        if known := self._recall(str(path), stamp):
            return known
        if is_zip(path) and len(names := members(path)) != 1:
            return digest({name: self._of_path(path / name) for name in names})
        with open_binary(path) as file:
            value = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        return self._remember(str(path), stamp, value)

    def _recall(self, name: str, stamp: Stamp) -> str | None:
        known = self._known.get(name)
        return known[1] if known and known[0] == stamp else None

    def _remember(self, name: str, stamp: Stamp, value: str) -> str:
        # A file written this instant could change again within one tick of the file clock.
        if time.time_ns() - stamp[2] > (_STORE_TICK if is_remote(name) else _DISK_TICK):
            self._known[name] = (stamp, value)
            self._changed = True
        return value


def digest(value: object) -> str:
    """The SHA-256 of plain values."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def _stamper() -> Callable[[str], Stamp]:
    """Stamps many files: on object storage with one listing of each folder, not a request each."""
    listed = cache(lambda folder: listing(as_path(folder)))

    def stamp_of(path: str) -> Stamp:
        if not is_remote(path):
            return stamp_from(os.stat(path))  # noqa: PTH116 (a Path each would double the time)
        folder, _, name = path.rpartition("/")
        return stamp_from(listed(folder)[name])

    return stamp_of


def _of_image(file: ImageFile) -> str:
    try:
        return hashlib.sha256(read_bytes(file)).hexdigest()
    except UnreadableImageError:
        return f"unreadable {file.image_id}"  # ingest rejects it with the reason
