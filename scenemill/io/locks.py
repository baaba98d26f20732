"""One writer at a time for a folder: a file lock on a disk, and a lease on object storage."""

import errno
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout

from scenemill.io.paths import folder_entries, is_remote
from scenemill.progress import console
from scenemill.schema.errors import InputError

LOCK, LEASE = ".lock", ".lease"
LEASE_SECONDS = 60.0
_RENEWALS = 6  # within one term, so that a few may fail

_held: set["_Lease"] = set()


def exclusive(folder: Path, wait: bool) -> AbstractContextManager[object]:
    """Holds the folder. If another run does, this waits for it or raises InputError."""
    folder.mkdir(parents=True, exist_ok=True)
    return _Lease(folder / LEASE, wait) if is_remote(folder) else _file_lock(folder / LOCK, wait)


def require_leases() -> None:
    """Raises InputError if a lease of this process may have passed to another run."""
    for lease in list(_held):
        if time.time() > lease.safe_until:
            cause = "could not renew its lease in time, so another run may have taken over"
            raise InputError(f"{lease.folder.parent}: this run {cause}; run it again")


def _taken(lock: Path, wait: bool) -> None:
    # On a disk without flock, a killed job's lock stays.
    advice = "" if is_remote(lock) else f" (if none is, delete {lock})"
    if not wait:
        raise InputError(f"{lock.parent}: another run is writing to this folder{advice}")
    console.print(f"waiting for another run to finish {lock.parent.name}{advice} ...")


@contextmanager
def _file_lock(path: Path, wait: bool) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        _taken(path, wait)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class _Lease:
    """A chain of numbered objects, each of which holds the time at which its term ends.

    Taking the lease and renewing it both create the next number, on the condition that it does
    not exist. So of two runs that try, one fails.
    """

    def __init__(self, folder: Path, wait: bool) -> None:
        self.folder, self.wait = folder, wait
        self.number, self.safe_until = 0, 0.0
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> None:
        first, told = self._terms(), False
        while not self._take(terms := self._terms()):
            # A dead holder's term only runs out, but a live one's is renewed.
            if terms.keys() - first.keys() and not told:
                _taken(self.folder, self.wait)
                told = True
            time.sleep(LEASE_SECONDS / _RENEWALS / 5)
        _held.add(self)
        self._renewer.start()

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._renewer.join()
        _held.discard(self)
        with suppress(Exception):  # it runs out by itself
            if time.time() < self.safe_until:
                self._drop(self.number)

    def _take(self, terms: dict[int, float]) -> bool:
        if max(terms.values(), default=0) > time.time():
            return False
        self.number = max(terms, default=0)
        with suppress(FileExistsError):
            self._extend()
            # A slow run may have made a number that a quicker one has used and deleted.
            if not any(end > time.time() for n, end in self._terms().items() if n != self.number):
                self._drop(self.number - 1)
                return True
            (self.folder / str(self.number)).unlink()
        return False

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / _RENEWALS):
            if time.time() > self.safe_until:
                return
            with suppress(Exception):  # the storage may be back for the next try
                # Until its term ends nobody else writes here, but an answer may have been lost.
                self.number = max(self._terms())
                self._extend()
                self._drop(self.number - 1)

    def _extend(self) -> None:
        now, entry = time.time(), cast(Any, self.folder / str(self.number + 1))
        try:
            entry.fs.pipe_file(entry.path, str(now + LEASE_SECONDS).encode(), mode="create")
        except OSError as error:  # S3 servers report a failed condition in several ways
            if error.errno in (errno.EINVAL, errno.EBUSY):
                raise FileExistsError(str(entry)) from error
            raise
        # The rest of the term is a margin for slow uploads, and for clocks that differ.
        self.number, self.safe_until = self.number + 1, now + 0.75 * LEASE_SECONDS

    def _terms(self) -> dict[int, float]:
        # An opened file would be read on a condition, and so fail in another way if it is gone.
        folder = cast(Any, self.folder)
        while True:
            with suppress(FileNotFoundError):  # renewed since the listing
                names = folder_entries(self.folder)
                return {int(n): float(folder.fs.cat_file((folder / n).path)) for n in names}

    def _drop(self, last: int) -> None:
        for name in folder_entries(self.folder):
            if int(name) <= last:
                (self.folder / name).unlink()
