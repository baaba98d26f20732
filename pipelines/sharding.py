"""The Beam pipeline of every data stage: one task for each shard that is not yet finished.

Only task descriptions pass through Beam; data moves through files, and counts through receipts.
There is one output, and no tagged output, side input or metric, since the Dask runner gets
those wrong.
"""

import gc
import logging
import shlex
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from scenemill.pipelines.execution import Execution
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.store.files import read_json, write_json
from scenemill.store.shards import SCRATCH, Receipt, ShardWriter, finished_receipt, receipt_path

Task = Callable[[ShardWriter], None]
"""Fills one shard. It is pickled, so make it a `partial` of a module's function."""

_FAILURES = f"{SCRATCH}/failures"


class WriteShards(beam.PTransform):
    """(shard name, task) pairs in; the names of the shards out, once they are in `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder.absolute()

    def expand(self, tasks: beam.PCollection) -> beam.PCollection:
        return tasks | beam.Reshuffle() | beam.FlatMap(_write_shard, self.folder)


def write_shards(
    title: str, folder: Path, tasks: Mapping[str, Task], execution: Execution, parallel: bool = True
) -> dict[str, Receipt]:
    """Runs the tasks whose shards are unfinished, and returns every shard's receipt.

    With `parallel` false the local runner stays in this process. That suits small inputs, where
    starting workers would take longer than the work, and torch, which has its own threads.
    """
    shutil.rmtree(folder / _FAILURES, ignore_errors=True)
    pending = [(name, task) for name, task in tasks.items() if not finished_receipt(folder, name)]
    for name, _ in pending:
        receipt_path(folder, name).unlink(missing_ok=True)
    if pending:
        workers = min(execution.workers, len(pending)) if parallel else 1
        logging.getLogger("apache_beam").setLevel(logging.CRITICAL)
        with (
            _showing_progress(title, [receipt_path(folder, name) for name in tasks]),
            _pipeline(execution, workers) as pipeline,
        ):
            _ = pipeline | beam.Create(pending, reshuffle=False) | WriteShards(folder)
    for failure in sorted((folder / _FAILURES).glob("[!.]*")):
        raise InputError(read_json(failure, str))
    return {name: read_json(receipt_path(folder, name), Receipt) for name in tasks}


def _pipeline(execution: Execution, workers: int) -> beam.Pipeline:
    defaults = [f"--direct_num_workers={workers}", "--no_pipeline_type_check"]
    options = PipelineOptions([*defaults, *execution.beam_flags])
    if options.view_as(StandardOptions).runner:
        return beam.Pipeline(options=options)
    # Named outright, as the default runner would first try to download Prism.
    if options.view_as(DirectOptions).direct_num_workers == 1:
        return beam.Pipeline(FnApiRunner(), options)
    command = shlex.join([sys.executable, "-P", "-m", "scenemill.pipelines.worker"])
    processes = SubprocessSDKEnvironment.from_command_string(f"exec {command}")
    return beam.Pipeline(FnApiRunner(default_environment=processes), options)


def _write_shard(named_task: tuple[str, Task], folder: Path) -> Iterator[str]:
    shard, task = named_task
    # Runners bury an exception's message in tracebacks, so bad input is reported through a file.
    if (folder / _FAILURES).exists():
        return
    try:
        if not finished_receipt(folder, shard):
            writer = ShardWriter(folder, shard)
            with _collector_paused():
                task(writer)
            writer.finish()
    except InputError as error:
        write_json(folder / _FAILURES / shard, str(error))
    else:
        yield shard


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A task makes millions of acyclic records, which the collector would walk again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def _showing_progress(title: str, receipts: list[Path]) -> Iterator[None]:
    stop = threading.Event()

    def watch() -> None:
        with progress_bar(title, len(receipts)) as show:
            while not stop.wait(0.5):
                show(sum(path.exists() for path in receipts))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
