"""A sharded job, and what is done for every one: claim, resume, spread, check and seal."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from scenemill.io.files import read_json
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.pool import run_here, run_in_pool
from scenemill.progress import console, progress_bar
from scenemill.schema.errors import InputError, describe_os_error
from scenemill.store.collector import collector_paused
from scenemill.store.dataset import MANIFEST, Dataset, Figures, totals
from scenemill.store.keys import UniqueKeys
from scenemill.store.ownership import Origin, keep_origin, own_folder
from scenemill.store.provenance import Provenance
from scenemill.store.records import read_table
from scenemill.store.shards import (
    Receipt,
    ShardWriter,
    finished_shards,
    receipt_path,
    resume_shards,
)

Task = Callable[[ShardWriter], None]
"""Fills one shard. It is pickled, so make it a `partial` of a module's function."""


def write_each(folder: Path, tasks: Mapping[str, Task]) -> None:
    """Runs each task with a writer of its shard."""
    for shard, task in tasks.items():
        with ShardWriter(folder, shard) as writer:
            task(writer)


@dataclass(frozen=True)
class Shards:
    """Work split into shards, by name. A stream of pairs is written in order, in this process."""

    step: str  # names it in Beam's graph, in progress bars and in errors
    folder: Path
    tasks: Mapping[str, Any] | Iterator[tuple[str, Any]]
    seconds: float = 0  # roughly what all of it takes one core
    write: Callable[[Path, dict[str, Any]], object] = write_each
    together: int = 1  # shards that `write` gets at once
    workers: int | None = None  # if the job wants another number than the machine's cores
    unique: tuple[object, str, str] | None = None  # a source, a table, and its column of keys


class Written(NamedTuple):
    """The shards' files by table, and the totals of their receipts."""

    files: dict[str, list[Path]]
    rows: Counter[str]
    counts: Counter[str]


@dataclass(frozen=True)
class ShardedJob:
    """How a job's work splits, what follows its last shard, and what identifies its output."""

    split: Callable[[], Shards]
    finish: Callable[[Written], Figures]
    origin: Origin | None = None  # a stage has none, as its folder is named by its fingerprint
    inputs: Sequence[Path | None] = ()

    def build(self, execution: Execution) -> Figures:
        """Writes whatever is missing or damaged, in a folder that the caller holds."""
        return self.finish(write_shards(self.split(), execution))

    def run(self, folder: Path, execution: Execution) -> Dataset:
        """Claims the folder, builds the output and seals it. Raises InputError."""
        assert self.origin is not None
        with own_folder(folder, {self.origin.file: self.origin.kind}, self.inputs):
            keep_origin(folder, self.origin)
            return sealed(folder, partial(self.build, execution))


def sealed(
    folder: Path, build: Callable[[], Figures], provenance: Provenance | None = None
) -> Dataset:
    """Builds an output, and then writes its manifest."""
    started = time.perf_counter()
    with _naming_the_disk(folder):
        return Dataset.seal(folder, build(), time.perf_counter() - started, provenance)


def write_shards(shards: Shards, execution: Execution) -> Written:
    """Writes the shards that are missing or damaged, and refuses repeated keys."""
    folder, receipts = shards.folder, dict[str, Receipt]()
    if isinstance(tasks := shards.tasks, Mapping):
        names, receipts = list(tasks), resume_shards(folder, tasks)
        if pending := [(name, tasks[name]) for name in names if name not in receipts]:
            with _showing_progress(shards.step, folder, set(names)):
                _spread(shards, pending, execution, shards.seconds * len(pending) / len(names))
    else:
        names = []
        with console.status(shards.step):  # a stream's length is not known
            for name, task in tasks:
                names.append(name)
                if not resume_shards(folder, [name]):
                    _spread(shards, [(name, task)], Execution(1), 0)
    ordered = [receipts.get(n) or read_json(receipt_path(folder, n), Receipt) for n in names]
    files: dict[str, list[Path]] = {}
    for name in (name for receipt in ordered for name in receipt.files):
        files.setdefault(name.rpartition("/")[0], []).append(folder / name)
    if shards.unique:
        source, table, column = shards.unique
        keys = UniqueKeys(source)
        for path in files.get(table, ()):
            keys.admit(read_table(path, [column])[0].to_pylist())
    return Written(files, *totals(ordered))


def _spread(
    shards: Shards, pending: Sequence[tuple[str, Any]], execution: Execution, seconds: float
) -> None:
    folder = shards.folder.absolute()
    if _mends(folder, {name for name, _ in pending}):
        (folder / MANIFEST).unlink()
    calls = [
        partial(_write, shards.write, folder, dict(group))
        for group in batched(pending, shards.together)
    ]
    if not execution.is_local:
        from scenemill.pipelines.engine.beam import run_on_cluster

        run_on_cluster(shards.step, calls, execution, folder)
    elif (workers := min(execution.local_workers(seconds, shards.workers), len(calls))) > 1:
        run_in_pool(shards.step, calls, workers, execution.always_beam)
    else:
        run_here(shards.step, iter(calls), execution.always_beam)


def _mends(folder: Path, shards: set[str]) -> bool:
    """A data set that is being mended is not finished. One that only gains shards still is."""
    with suppress(InputError):
        return any(Path(name).stem in shards for name in Dataset.open(folder).manifest.files)
    return False


def _write(write: Callable[..., object], folder: Path, tasks: dict[str, Any]) -> None:
    with _naming_the_disk(folder), collector_paused():
        # A runner may run finished work again.
        write(
            folder, {n: task for n, task in tasks.items() if not receipt_path(folder, n).exists()}
        )


@contextmanager
def _naming_the_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # a full disk's error names no file
        raise InputError(describe_os_error(error, folder)) from error


@contextmanager
def _showing_progress(title: str, folder: Path, shards: set[str]) -> Iterator[None]:
    stop = threading.Event()

    def watch() -> None:
        with progress_bar(title, len(shards)) as show:
            while not stop.wait(0.5 if console.is_terminal else 10):
                with suppress(Exception):  # the work itself reports storage that fails
                    show(len(finished_shards(folder) & shards))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
