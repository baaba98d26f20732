"""Crashes, damage and full disks end in a repair or a message, never in other rows."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from scenemill.pipelines.run.folder import RunFolder

SCENEMILL = Path(sys.executable).with_name("scenemill")
BEAM_STAGES = ("ingest", "scenes", "programs", "shards", "vocabulary", "audit")
STAGES = (*BEAM_STAGES[:3], "reasoner", *BEAM_STAGES[3:], "parser", "evaluate", "detector")
KILLS = int(os.environ.get("SCENEMILL_TEST_KILLS", 4))


@pytest.fixture
def without(trained_run, undisturbed, tmp_path):
    """A copy of the short run that lacks one stage; gives the command and that stage's folder."""

    def prepare(stage):
        folder = shutil.copytree(trained_run.folder, tmp_path / "run", symlinks=True)
        output = folder / "cache" / undisturbed[stage].folder.name
        shutil.rmtree(output)
        return ["run", trained_run.recipe, "--out", folder, "--only", stage], output

    return prepare


def receipts(output):
    return {path: path.stat().st_mtime_ns for path in output.glob("receipts/[!.]*.json")}


def wait_for_a_moment(process, output, reference, draw):
    """Until some of the shards are done, or for a stage without shards, some of its time."""
    shards = len(receipts(reference.folder))
    wanted = draw.randrange(1, shards) if shards > 1 else 0
    while process.poll() is None and not (output.exists() and len(receipts(output)) >= wanted):
        time.sleep(0.002)
    time.sleep(draw.uniform(0, 0.01 if wanted else 0.7 * reference.manifest.seconds))


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_run_goes_on_to_the_same_rows(scenemill, without, undisturbed, tmp_path, seed):
    stage, draw = STAGES[seed % len(STAGES)], random.Random(seed)
    command, output = without(stage)
    # Scenes stay in one process, since another number of threads may round otherwise.
    workers = stage in BEAM_STAGES and stage != "scenes"
    flags = ["--", "--direct_num_workers=2"] * workers
    with psutil.Popen([SCENEMILL, *command, *flags], stderr=subprocess.PIPE, text=True) as driver:
        wait_for_a_moment(driver, output, undisturbed[stage], draw)
        children = driver.children() if workers and (seed + seed // len(STAGES)) % 2 == 0 else []
        with suppress(psutil.NoSuchProcess):  # on a fast machine it may have finished
            (draw.choice(children) if children else driver).send_signal(signal.SIGKILL)
        try:
            said = driver.communicate(timeout=60)[1]
        finally:
            if driver.poll() is None:
                driver.kill()
    assert "Traceback" not in said
    finished = receipts(output)
    scenemill(*command)
    rerun = RunFolder(tmp_path / "run").output(stage)
    assert rerun.manifest.files == undisturbed[stage].manifest.files
    assert stage not in BEAM_STAGES or finished.items() <= receipts(output).items()
    assert "match" in scenemill("verify", output)


def test_ctrl_c_as_workers_start_leaves_nothing_behind(without, tmp_path):
    command, _ = without("programs")
    (temporary := tmp_path / "temporary").mkdir()
    with psutil.Popen(
        [SCENEMILL, *command, "--", "--direct_num_workers=2"],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(temporary)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may be ignoring it
    ) as driver:
        while driver.poll() is None and "python" not in {c.name()[:6] for c in driver.children()}:
            time.sleep(0.002)
        os.killpg(driver.pid, signal.SIGINT)
        said = driver.communicate(timeout=60)[1]  # which also waits for the workers to go
    assert (driver.returncode, said) == (130, "programs ...\n")
    assert not list(temporary.iterdir())


def test_a_killed_dask_worker_costs_no_row(without, undisturbed, servers, tmp_path):
    command, output = without("programs")
    address = servers.dask()
    with subprocess.Popen([SCENEMILL, *command, "--set", f"beam.dask={address}"]) as driver:
        while driver.poll() is None and not receipts(output):
            time.sleep(0.002)
        servers.dask_workers[0].kill()
    assert driver.returncode == 0
    rerun = RunFolder(tmp_path / "run").output("programs")
    assert rerun.manifest.files == undisturbed["programs"].manifest.files


@pytest.mark.parametrize("stage", ["programs", "scenes", "parser"])
def test_a_disk_that_takes_no_more_gives_one_message(scenemill, without, undisturbed, stage):
    command, output = without(stage)
    limited = ["sh", "-c", 'ulimit -f 24 && exec "$@"', "-", SCENEMILL, *command]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(limited, capture_output=True, text=True, env=environment, check=False)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].endswith("File too large")
    assert "Traceback" not in result.stderr
    assert not (output / "manifest.json").exists()


def test_a_flipped_byte_stops_whatever_would_read_it(scenemill, without, undisturbed):
    command, output = without("shards")
    scenes = output.with_name(undisturbed["scenes"].folder.name)
    shard = sorted(scenes.glob("hdf5/*.h5"))[1]
    whole = shard.read_bytes()
    shard.write_bytes(whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:])
    assert f"{shard}: wrong checksum" in scenemill(*command, fails=True)
    (scenes / "manifest.json").unlink()  # as if the byte had flipped between a crash and a rerun
    scenemill(*command[:-2], "--until", "shards")
    assert shard.read_bytes() == whole
