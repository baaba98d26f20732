"""Every runner writes the rows that one local process does."""

import ast
import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dask.dask_runner import DaskRunner
from small_detector import assert_same_scenes

import scenemill.pipelines
from scenemill import ExtractScenes, WriteScenes, extract
from scenemill.pipelines.engine.beam import add_tasks
from scenemill.pipelines.run.folder import RunFolder
from scenemill.store.scenes import SceneStore

EXACT_STAGES = ("ingest", "audit", "vocabulary", "programs", "shards")


@pytest.fixture
def assert_same_rows(scenemill, trained_run, undisturbed):
    def check(folder, *flags, recipe=trained_run.recipe):
        for stage in ("audit", "shards"):
            scenemill("run", recipe, "--out", folder, "--until", stage, *flags)
        run = RunFolder(folder)
        for stage in EXACT_STAGES:
            assert run.output(stage).manifest.files == undisturbed[stage].manifest.files, stage
        ours, theirs = (
            SceneStore(run.output("scenes").folder),
            SceneStore(undisturbed["scenes"].folder),
        )
        assert list(ours) == list(theirs)
        for image_id, scene in theirs.items():  # another number of threads rounds otherwise
            np.testing.assert_allclose(ours[image_id].boxes, scene.boxes, atol=0.5)
            np.testing.assert_allclose(ours[image_id].vectors, scene.vectors, atol=0.02)

    return check


@pytest.fixture
def folder(tmp_path, undisturbed):
    """A run whose cache holds only the trained detector."""
    detector = undisturbed["detector"].folder
    shutil.copytree(detector, tmp_path / "run" / "cache" / detector.name)
    return tmp_path / "run"


def test_two_local_workers(assert_same_rows, folder):
    assert_same_rows(folder, "--", "--direct_num_workers=2")


def test_the_portable_runner(assert_same_rows, folder, servers):
    (port,) = servers.free_ports(1)
    service = "apache_beam.runners.portability.local_job_service_main"
    servers.start(sys.executable, "-m", service, "--job_port", port)
    servers.wait_for_port("localhost", port)
    endpoint = f"--job_endpoint=localhost:{port}"
    assert_same_rows(
        folder, "--", "--runner=PortableRunner", endpoint, "--environment_type=LOOPBACK"
    )


@pytest.fixture
def hosts(servers):
    """Two network namespaces on a bridge, inside this machine."""
    if os.geteuid() != 0:
        pytest.skip("network namespaces need root")
    servers.require("ip")
    name, network = f"sm{uuid.uuid4().hex[:6]}", "10.213.77"

    def ip(command):
        subprocess.run(["ip", *command.split()], check=True)

    ip(f"link add {name} type bridge")
    servers.stack.callback(ip, f"link delete {name}")
    ip(f"address add {network}.1/24 dev {name}")
    ip(f"link set {name} up")
    spaces = {}
    for number in (2, 3):
        space = f"{name}-{number}"
        ip(f"netns add {space}")
        servers.stack.callback(ip, f"netns delete {space}")
        ip(f"link add {space} type veth peer name eth0 netns {space}")
        ip(f"link set {space} master {name} up")
        ip(f"-n {space} address add {network}.{number}/24 dev eth0")
        ip(f"-n {space} link set eth0 up")
        ip(f"-n {space} link set lo up")
        spaces[space] = f"{network}.{number}"
    return f"{network}.1", spaces


def test_dask_workers_that_share_only_s3(
    assert_same_rows,
    scenemill,
    trained_run,
    undisturbed,
    servers,
    hosts,
    monkeypatch,
    tmp_path_factory,
):
    host, spaces = hosts
    s3 = servers.s3(monkeypatch, host)
    detector = undisturbed["detector"].folder
    for source, prefix in ((trained_run.sample, "raw"), (detector, f"cache/{detector.name}")):
        for path in filter(Path.is_file, source.rglob("[!.]*")):
            key = f"{prefix}/{path.relative_to(source)}"
            s3.put_object(Bucket="bucket", Key=key, Body=path.read_bytes())
    # Each worker gets an empty disk in place of the tests' files.
    hide = f'mount -t tmpfs none "{tmp_path_factory.getbasetemp()}" && cd / && exec "$@"'
    workers = [
        (("ip", "netns", "exec", s, "sh", "-c", hide, "-"), own) for s, own in spaces.items()
    ]
    address = servers.dask(host, workers)
    recipe = servers.folder / "recipe.toml"
    recipe.write_text(
        trained_run.recipe.read_text().replace(str(trained_run.sample), "s3://bucket/raw")
    )
    settings = ["--set", "cache=s3://bucket/cache", "--set", f"beam.dask={address}"]
    assert_same_rows(servers.folder / "run", *settings, recipe=recipe)
    assert "match" in scenemill("verify", servers.folder / "run")
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket="bucket", Prefix="cache")["Contents"]]
    assert not [key for key in keys if "/scratch/" in key or "/.lease/" in key]


def test_a_cluster_workers_message_reaches_the_user(scenemill, servers, tmp_path, trained_run):
    questions = json.loads(next(trained_run.sample.rglob("val_*questions.json")).read_text())
    (tmp_path / "q.json").write_text(json.dumps(questions)[:-1] + ', "last": {"a": 1 2}}')
    flags = ["--", "--runner=dask", f"--dask_client_address={servers.dask()}"]
    command = ["parser", "parse", tmp_path / "q.json", "--out", tmp_path / "out", "--model"]
    message = scenemill(*command, trained_run.folder / "outputs/parser", *flags, fails=True)
    assert message.startswith(f"error: {tmp_path / 'q.json'}: JSON is malformed")


def test_a_users_own_pipeline_writes_extracts_store_on_dask(
    scenemill, servers, trained_run, tmp_path
):
    paths = [*sorted(map(str, (trained_run.sample / "gqa/images").iterdir()))[:12], "gone.jpg"]
    detector, settings = trained_run.folder / "outputs/detector", {"precision": "float32"}
    flags = [f"--dask_client_address={servers.dask()}", "--dask_npartitions=3"]
    pipeline = beam.Pipeline(DaskRunner(), PipelineOptions(flags))
    scenes = pipeline | beam.Create(paths) | ExtractScenes(detector, settings)
    _ = scenes | WriteScenes(tmp_path / "own")
    with (result := pipeline.run()).client:
        result.wait_until_finish()
    extract(paths, tmp_path / "plain", detector=detector, settings=settings)
    assert_same_scenes(tmp_path / "plain", tmp_path / "own")
    assert "match" in scenemill("verify", tmp_path / "own")


WRONG_ON_DASK = {
    *("with_outputs", "TaggedOutput", "Partition"),
    *("AsList", "AsIter", "AsDict", "AsSingleton", "AsMultiMap"),
    *("ReadFromText", "WriteToText", "WriteToParquet"),
}


def test_no_pipeline_uses_a_pattern_that_the_dask_runner_gets_wrong():
    for path in Path(scenemill.pipelines.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        names = {
            getattr(node, field, None) for node in nodes for field in ("attr", "name", "module")
        }
        assert not names & WRONG_ON_DASK, path
        # Pipelines are built in one place, which keeps them to one sink.
        assert "Pipeline" not in names or path.stem == "beam", path
    pipeline = beam.Pipeline("FnApiRunner")
    add_tasks(pipeline, "step", [print, print], Path())
    parts = pipeline.to_runner_api().components
    consumed = [name for step in parts.transforms.values() for name in step.inputs.values()]
    assert len(set(parts.pcollections) - set(consumed)) == 1
