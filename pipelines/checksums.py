"""Raw inputs count by content. Their hashes are remembered by size and time of change."""

import hashlib
import os
import time
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import msgspec

from scenemill.progress import progress_bar
from scenemill.schema.image import ImageFile
from scenemill.sources.archives import container, is_zip, members, open_binary
from scenemill.sources.images import read_bytes
from scenemill.store.files import read_json, write_json

_Stamp = tuple[int, int, int]
_SETTLED_NANOSECONDS = 50_000_000


class Checksums:
    """SHA-256 of files, folders and images, with a memory in `memo`."""

    def __init__(self, memo: Path) -> None:
        self._memo = memo
        self._known = read_json(memo, dict[str, tuple[_Stamp, str]]) if memo.exists() else {}
        self._changed = False

    def of_paths(self, paths: Sequence[Path]) -> dict[Path, str]:
        """A packed file has the hash of its content, and a folder that of its files."""
        with ThreadPoolExecutor() as pool:
            return dict(zip(paths, pool.map(self._of_path, paths), strict=True))

    def of_images(self, files: Iterable[ImageFile]) -> dict[str, str]:
        """By image id."""
        hashes, unknown = {}, []
        for file in files:
            stamp = _stamp(file.path)
            if known := self._recall(str(file), stamp):
                hashes[file.image_id] = known
            else:
                unknown.append((file, stamp))
        with progress_bar("checksums", len(unknown)) as show:
            for done, batch in enumerate(batched(unknown, 1000)):
                for file, stamp in batch:
                    hashes[file.image_id] = self._remember(str(file), stamp, _of_image(file))
                show(done * 1000)
        return hashes

    def save(self) -> None:
        """Keeps what was learned for the next run."""
        if self._changed:
            write_json(self._memo, self._known, indent=-1)
            self._changed = False

    def _of_path(self, path: Path) -> str:
        if path.is_dir():
            names = [str(p.relative_to(path)) for p in sorted(path.rglob("[!.]*")) if p.is_file()]
            return digest({name: self._of_path(path / name) for name in names})
        stamp = _stamp(str(container(path)))
        if known := self._recall(str(path), stamp):
            return known
        if is_zip(path) and len(names := members(path)) != 1:
            return digest({name: self._of_path(path / name) for name in names})
        with open_binary(path) as file:
            value = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[arg-type]
        return self._remember(str(path), stamp, value)

    def _recall(self, name: str, stamp: _Stamp) -> str | None:
        known = self._known.get(name)
        return known[1] if known and known[0] == stamp else None

    def _remember(self, name: str, stamp: _Stamp, value: str) -> str:
        # A file written this instant could change again within one tick of the file clock.
        if time.time_ns() - stamp[2] > _SETTLED_NANOSECONDS:
            self._known[name] = (stamp, value)
            self._changed = True
        return value


def digest(value: object) -> str:
    """The SHA-256 of plain values."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def _stamp(path: str) -> _Stamp:
    status = os.stat(path)  # noqa: PTH116 (a Path for each of 148k images costs a second)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _of_image(file: ImageFile) -> str:
    try:
        return hashlib.sha256(read_bytes(file)).hexdigest()
    except (zipfile.BadZipFile, zlib.error):
        return f"unreadable {file.image_id}"  # ingest rejects it with the reason
