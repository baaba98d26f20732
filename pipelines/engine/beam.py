"""The Beam pipeline of every job: a list of tasks, and a step that writes their shards.

Data moves through files, and counts through receipts. There is one output, and no tagged output,
side input or metric, since the Dask runner gets those wrong.
"""

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from scenemill.io.files import read_json, write_json
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.pool import Call
from scenemill.progress import root_log_muted
from scenemill.schema.errors import InputError, describe_failure
from scenemill.store.shards import SCRATCH

with root_log_muted():
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

logging.getLogger("apache_beam").setLevel(logging.CRITICAL)

# Beam pickles its steps and samples its elements even in memory, so only keys go through it.
_sources: dict[str, Iterator[Call]] = {}
_taken: dict[str, Call] = {}
_failures: dict[str, BaseException] = {}


def run_in_memory(step: str, calls: Iterator[Call]) -> None:
    """Runs a pipeline in this thread, which takes each call only when the last one is done."""
    _sources[key := uuid.uuid4().hex] = calls
    try:
        with beam.Pipeline(
            FnApiRunner(), PipelineOptions(["--no_pipeline_type_check"])
        ) as pipeline:
            tasks = pipeline | beam.Create([key]) | f"{step}: take a task" >> beam.FlatMap(_take)
            _ = tasks | f"{step}: write its shards" >> beam.Map(_call_in_memory)
    finally:
        del _sources[key]
    if error := _failures.pop(key, None):
        raise error


def run_on_cluster(step: str, calls: Sequence[Call], execution: Execution, folder: Path) -> None:
    """Makes each call at least once. What the user can mend comes back as an InputError."""
    flags = ["--no_pipeline_type_check", *execution.beam_flags]
    runner = None
    if execution.runner == "dask":
        from apache_beam.runners.dask.dask_runner import DaskRunner

        # Left alone, it would put 128 shards in one partition, and so on one worker.
        sized = any(flag.startswith(("--dask_npartitions", "--dask_partition")) for flag in flags)
        runner, flags = DaskRunner(), flags + ["--dask_partition_size=1"] * (not sized)
    try:
        pipeline = beam.Pipeline(runner, PipelineOptions(flags))
    except ValueError as error:
        raise InputError(f"Beam's flags: {error}") from error
    report = folder / SCRATCH / f"failure-{uuid.uuid4().hex}.json"
    add_tasks(pipeline, step, calls, report)
    try:
        result = pipeline.run()
        with getattr(result, "client", nullcontext()):  # the Dask runner would leave it open
            result.wait_until_finish()
    except Exception as error:
        if report.is_file():
            raise InputError(read_json(report, str)) from error
        raise


def add_tasks(pipeline: beam.Pipeline, step: str, calls: Sequence[Call], report: Path) -> None:
    """Adds the steps that make each call. A worker leaves a failure's message in `report`."""
    tasks = pipeline | f"{step}: list the tasks" >> beam.Create(calls)
    _ = tasks | f"{step}: write their shards" >> beam.Map(_call_on_a_worker, report)


def _take(key: str) -> Iterator[str]:
    try:
        while key not in _failures and (call := next(_sources[key], None)):
            _taken[key] = call
            yield key
    except (EOFError, ConnectionError) as error:  # the driver has gone
        _failures[key] = error


def _call_in_memory(key: str) -> None:
    try:
        _taken.pop(key)()
    except BaseException as error:  # Beam would reword it
        _failures[key] = error


def _call_on_a_worker(call: Call, report: Path) -> bool:
    try:
        call()
    except Exception as error:
        if message := describe_failure(error):
            with suppress(Exception):  # on a full disk, the runner's own error has to do
                write_json(report, message)
        raise
    return True
