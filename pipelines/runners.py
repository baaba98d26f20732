"""Chooses and sets up the Beam runner."""

import logging
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from scenemill.schema.errors import InputError


@contextmanager
def open_pipeline(flags: Sequence[str], workers: int) -> Iterator[beam.Pipeline]:
    """A pipeline that runs when the block ends: on `workers` local processes, or as flags say."""
    logging.getLogger("apache_beam").setLevel(logging.CRITICAL)
    flags = [f"--direct_num_workers={workers}", "--no_pipeline_type_check", *flags]
    options = PipelineOptions(flags)
    name = options.view_as(StandardOptions).runner or "FnApiRunner"
    # The default runner would first try to download Prism, so the local one is named outright.
    if name.rpartition(".")[2] in ("FnApiRunner", "DirectRunner"):
        pipeline = beam.Pipeline(_local_runner(options), options)
    elif name.endswith("DaskRunner"):
        pipeline = _dask_pipeline(flags)
    else:
        try:
            pipeline = beam.Pipeline(options=options)
        except ValueError as error:
            raise InputError(f"Beam's flags: {error}") from error
    try:
        with pipeline:
            yield pipeline
    finally:
        if client := getattr(getattr(pipeline, "result", None), "client", None):
            client.close()  # the Dask runner leaves it open


def _local_runner(options: PipelineOptions) -> FnApiRunner:
    if options.view_as(DirectOptions).direct_num_workers == 1:
        return FnApiRunner()
    command = shlex.join(
        [sys.executable, "-P", "-m", "scenemill.pipelines.worker", str(os.getpid())]
    )
    processes = SubprocessSDKEnvironment.from_command_string(f"exec {command}")
    return FnApiRunner(default_environment=processes)


def _dask_pipeline(flags: list[str]) -> beam.Pipeline:
    from apache_beam.runners.dask.dask_runner import DaskRunner

    # Left alone, it would put 128 shards in one partition, and so on one worker.
    if not any(flag.startswith(("--dask_npartitions", "--dask_partition_size")) for flag in flags):
        flags = [*flags, "--dask_partition_size=1"]
    return beam.Pipeline(DaskRunner(), PipelineOptions(flags))
