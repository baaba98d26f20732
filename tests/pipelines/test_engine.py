"""Local work: which processes do it, what they listen on, and how their errors come back."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import apache_beam as beam
import psutil
import pytest

from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import Shards, write_shards
from scenemill.pipelines.engine.pool import run_here, run_in_pool
from scenemill.pipelines.run.folder import RunFolder
from scenemill.schema.errors import InputError

either_way = pytest.mark.parametrize("on_beam", [False, True])


@pytest.mark.parametrize(
    ("flags", "seconds", "wanted", "workers"),
    [
        ((), 1, None, 1),
        ((), 100, None, 6),
        ((), 100, 2, 2),
        (("--direct_num_workers", "3"), 0, 1, 3),
        (("--direct_num_workers=0",), 0, 1, 6),
    ],
)
def test_workers_follow_the_work_and_the_flags(flags, seconds, wanted, workers):
    assert Execution(6, flags).local_workers(seconds, wanted) == workers


@pytest.mark.parametrize("count", ["=-1", "=two", ""])
def test_a_bad_number_of_workers_is_refused(count):
    with pytest.raises(InputError, match="--direct_num_workers: expected a number"):
        Execution(4, (f"--direct_num_workers{count}",))


@pytest.mark.parametrize(
    "name", ["direct", "DIRECTRUNNER", "SwitchingDirectRunner", "a.b.DirectRunner", "fnapi"]
)
def test_no_spelling_of_the_direct_runner_reaches_prism(name):
    assert Execution(1, (f"--runner={name}",)).is_local
    assert not Execution(1, ("--runner=dask",)).is_local


@either_way
def test_an_error_comes_back_as_it_was_raised_and_stops_the_rest(on_beam, tmp_path):
    calls = [(tmp_path / "no/file").read_text, (tmp_path / "late").touch]
    with pytest.raises(FileNotFoundError):
        run_here("step", iter(calls), on_beam)
    with pytest.raises(InputError, match=r"no/file: No such file or directory$"):
        run_in_pool("step", calls, 1, on_beam)
    assert not (tmp_path / "late").exists()


def test_a_fault_of_ours_keeps_its_traceback_and_a_dead_worker_is_said():
    with pytest.raises(RuntimeError, match=r"(?s)Traceback.*ZeroDivisionError"):
        run_in_pool("step", [partial(divmod, 1, 0)], 1, False)
    with pytest.raises(InputError, match="step: a worker died"):
        run_in_pool("step", [partial(signal.raise_signal, signal.SIGKILL)], 2, False)


def test_a_stage_is_a_beam_pipeline_with_named_steps(tmp_path, monkeypatch):
    steps, run = [], beam.Pipeline.run

    def noting(pipeline, *arguments):
        steps.extend(pipeline.applied_labels)
        return run(pipeline, *arguments)

    monkeypatch.setattr(beam.Pipeline, "run", noting)
    tasks = {"a": lambda writer: writer.counts.update(done=1)}
    written = write_shards(Shards("audit", tmp_path, tasks), Execution(always_beam=True))
    assert written.counts == {"done": 1}
    assert {"audit: take a task", "audit: write its shards"} <= set(steps)


def test_a_local_run_opens_no_port_and_needs_no_proxy(trained_run, tmp_path):
    command = [Path(sys.executable).with_name("scenemill"), "run", trained_run.recipe]
    command += ["--out", tmp_path, "--until", "programs", "--", "--direct_num_workers=2"]
    environment = os.environ | dict.fromkeys(("https_proxy", "http_proxy"), "http://127.0.0.1:9")
    sockets, workers = [], set()
    with psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            try:
                for process in (driver, *driver.children()):
                    sockets += process.net_connections("inet")
                    workers.add(process.pid)
                driver.wait(0.05)
            except (psutil.Error, subprocess.TimeoutExpired):
                continue
    assert (driver.returncode, sockets) == (0, []) and len(workers) > 2
    made, expected = (RunFolder(run).output("programs") for run in (tmp_path, trained_run.folder))
    assert made.manifest.files == expected.manifest.files
