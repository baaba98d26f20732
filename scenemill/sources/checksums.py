"""Raw inputs count by content. Their hashes are remembered by size and time of change."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cache
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from scenemill.io.files import read_json, write_json
from scenemill.io.paths import Stamp, as_path, is_remote, listing, read_range, stamp_from
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.schema.image import ImageFile
from scenemill.sources.archives import container, is_archive, members, open_binary
from scenemill.sources.images import UnreadableImageError, read_bytes

_DISK_TICK, _STORE_TICK = 50_000_000, 2_000_000_000  # nanoseconds
_MANY_FILES = 5000
_PIECE_BYTES = 4 << 20


class Checksums:
    """SHA-256 of files, folders and images, with a memory in any `memo`."""

    def __init__(self, memo: Path | None = None) -> None:
        self._memo = memo
        self._known: dict[str, tuple[Stamp, str]] = {}
        self._foreign = bool(memo and memo.exists())
        with suppress(InputError):  # a damaged memory, or another's file, only costs time
            if memo and self._foreign:
                self._known, self._foreign = read_json(memo, dict[str, tuple[Stamp, str]]), False
        self._changed = False

    def of_paths(self, paths: Sequence[Path]) -> dict[Path, str]:
        """A packed file has the hash of its content, and a folder that of its files."""
        with ThreadPool() as pool:  # unlike an executor, Ctrl-C does not wait for a huge file
            return dict(zip(paths, pool.map(self._of_path, paths, 1), strict=True))

    def of_images(self, files: Collection[ImageFile]) -> dict[str, str]:
        """By image id."""
        hashes, unknown = {}, []
        remote = any(is_remote(file.path) for file in files)
        # Threads pay only where each read waits for the network.
        with ThreadPool(16) if remote else nullcontext() as pool:
            each: Any = pool.map if pool else map
            stamps = each(_stamper(len(files)), [file.path for file in files])
            for file, stamp in zip(files, stamps, strict=True):
                if known := self._recall(str(file), stamp):
                    hashes[file.image_id] = known
                else:
                    unknown.append((file, stamp))
            for batch in _with_progress(unknown):
                values = each(image_checksum, [file for file, _ in batch])
                for (file, stamp), value in zip(batch, values, strict=True):
                    hashes[file.image_id] = self._remember(str(file), stamp, value)
        return hashes

    def remembered(self) -> dict[str, str]:
        """The hash that each file had when it was last read, by its path."""
        return {name: value for name, (_, value) in self._known.items()}

    def save(self) -> None:
        """Keeps what was learned for the next run."""
        if self._memo and self._changed and not self._foreign:
            write_json(self._memo, self._known, indent=-1)
            self._changed = False

    def _of_path(self, path: Path) -> str:
        if path.is_dir():
            names = [name for name in listing(path) if "/." not in f"/{name}"]
            return digest({name: self._of_path(path / name) for name in names})
        stamp = stamp_from(container(path).stat())
        if known := self._recall(str(path), stamp):
            return known
        if is_archive(path) and len(names := members(path)) != 1:
            return digest({name: self._of_path(path / name) for name in names})
        with open_binary(path) as file:
            value = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        return self._remember(str(path), stamp, value)

    def _recall(self, name: str, stamp: Stamp | None) -> str | None:
        known = self._known.get(name)
        return known[1] if known and known[0] == stamp else None

    def _remember(self, name: str, stamp: Stamp | None, value: str) -> str:
        # A file written this instant could change again within one tick of the file clock.
        if stamp and time.time_ns() - stamp[2] > (_STORE_TICK if is_remote(name) else _DISK_TICK):
            self._known[name] = (stamp, value)
            self._changed = True
        return value


def shard_checksums(store: Path, shard: str, files: Collection[ImageFile]) -> dict[str, str]:
    """The hashes of a store's images by id, with a small memory for each shard."""
    checksums = Checksums(store / ".checksums" / f"{shard}.json")
    found = checksums.of_images(files)
    checksums.save()
    return found


def digest(value: object) -> str:
    """The SHA-256 of plain values."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def image_checksum(file: ImageFile) -> str:
    """The SHA-256 of an image's bytes. An unreadable one is rejected later, with the reason."""
    try:
        return hashlib.sha256(read_bytes(file)).hexdigest()
    except UnreadableImageError:
        return f"unreadable {file.image_id}"


def quick_digest(paths: Iterable[Path]) -> str:
    """A hash of files as they lie on disk, taken at the speed of reading them."""

    def of_piece(piece: tuple[Path, int, int]) -> str:
        return xxhash.xxh3_128_hexdigest(read_range(*piece))

    pieces = [
        (path, start, min(start + _PIECE_BYTES, size))
        for path in paths
        for size in [path.stat().st_size]
        for start in range(0, size, _PIECE_BYTES)
    ]
    with ThreadPool() as pool:
        return digest(pool.map(of_piece, pieces))


def _with_progress[T](items: Sequence[T]) -> Iterator[Sequence[T]]:
    if len(items) <= _MANY_FILES:
        yield items
        return
    with progress_bar("checksums", len(items)) as show:
        for start in range(0, len(items), 1000):
            yield items[start : start + 1000]
            show(start)


def _stamper(count: int) -> Callable[[str], Stamp | None]:
    """Stamps so many files. On object storage, many take one listing of each folder."""
    listed, lock = cache(lambda folder: listing(as_path(folder))), threading.Lock()

    def stamp_of(path: str) -> Stamp | None:
        with suppress(OSError, KeyError):  # reading it will say what is wrong
            if not is_remote(path):
                return stamp_from(os.stat(path))  # noqa: PTH116 (a Path each would double the time)
            if count <= _MANY_FILES:
                return stamp_from(as_path(path).stat())
            folder, _, name = path.rpartition("/")
            with lock:
                return stamp_from(listed(folder)[name])
        return None

    return stamp_of
