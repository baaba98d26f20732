"""S3, as SeaweedFS behind a proxy, and `gs://`, as a small stand-in. Both can be made to fail."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest
from storage_servers import Gcs, S3Proxy, serving

from scenemill.io import locks
from scenemill.io.files import read_json, write_json
from scenemill.io.paths import (
    as_path,
    folder_entries,
    listing,
    local,
    read_range,
    remove_tree,
)
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.run.scheduler import Runner
from scenemill.pipelines.stages import ingest
from scenemill.recipe import load_recipe
from scenemill.schema.errors import InputError
from scenemill.sources import json_spans
from scenemill.store.scenes import SceneStore
from tests.pipelines.features.files import write_tsv

only_s3 = pytest.mark.parametrize("storage", ["s3"], indirect=True)


@pytest.fixture(params=["s3", "gs"])
def storage(request, servers, monkeypatch):
    """A server with `root`, its empty bucket. The environment leads to it and to nothing else."""
    if request.param == "s3":
        for name, value in request.getfixturevalue("shared_s3").items():
            monkeypatch.setenv(name, value)
        behind = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
        server = servers.stack.enter_context(serving(S3Proxy, behind=behind))
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.address)
    else:
        server = servers.stack.enter_context(serving(Gcs, objects={}))
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.address)
        # Else gcsfs would ask Google for credentials, and for the kind of the bucket.
        monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        monkeypatch.setenv("FSSPEC_GS_TOKEN", "anon")
        monkeypatch.setitem(fsspec.config.conf, "gs", {"token": "anon"})
    fsspec.get_filesystem_class(request.param).clear_instance_cache()
    server.root = as_path(f"{request.param}://bucket")
    remove_tree(server.root)
    server.requests.clear()
    return server


def test_objects_behave_as_files(storage):
    folder = storage.root / "a é [1]"
    assert not folder.exists() and folder_entries(folder) == {} == listing(folder)
    write_json(folder / "b" / "one.json", 1234567890)
    write_json(folder.with_name("a é [1]2") / "two.json", 2)
    assert as_path(str(folder / "b")) == folder / "b"
    assert folder.is_dir() and not folder.is_file() and folder_entries(folder) == {"b": True}
    assert {name: status.st_size for name, status in listing(folder).items()} == {"b/one.json": 10}
    assert read_range(folder / "b" / "one.json", 3, 6) == b"456"
    for value in ("first", "again"):
        write_json(folder / "c", value)
        assert json.loads(local(folder / "c").read_text()) == value
    remove_tree(folder)
    assert listing(folder) == {} and folder.with_name("a é [1]2").exists()
    with pytest.raises(FileNotFoundError):
        (folder / "c").read_bytes()


def test_a_failed_upload_leaves_the_old_object_and_an_error_is_not_absence(storage):
    write_json(path := storage.root / "checkpoint", "good")
    storage.fails = lambda method, _: method in ("PUT", "POST")
    with pytest.raises(OSError):
        write_json(path, "lost")
    assert read_json(path, str) == "good"
    storage.fails = lambda *_: True
    for ask in (path.exists, path.is_file, path.parent.joinpath("x").is_dir):
        with pytest.raises(OSError):
            ask()


def test_a_lease_has_one_holder_through_errors(storage, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", term := 7.2)
    folder = storage.root / "run"
    write_json(folder / "a", 0)  # a server's first write can take seconds
    with locks.exclusive(folder, wait=False):
        storage.fails = lambda *_: True
        time.sleep(term / 4)  # a renewal fails
        storage.fails = lambda *_: False
        time.sleep(term * 0.8)  # past the first term
        with pytest.raises(InputError, match="another run"), locks.exclusive(folder, wait=False):
            pass
        write_json(folder / "a", 1)
    assert list(listing(folder)) == ["a"]

    with locks.exclusive(folder, wait=False):
        storage.fails = lambda method, _: method in ("PUT", "POST")
        time.sleep(term * 0.77)
        storage.fails = lambda *_: False
        with pytest.raises(InputError, match="could not renew its lease"):
            write_json(folder / "a", 2)
    with locks.exclusive(folder, wait=False):  # after the term of one that died
        assert read_json(folder / "a", int) == 1


def test_of_runs_that_start_together_one_holds_the_lease_at_a_time(storage, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 6.0)
    inside, start = [], threading.Barrier(4)

    def hold(_):
        start.wait()
        with locks.exclusive(storage.root / "run", wait=True):
            inside.append(1)
            time.sleep(0.2)
            together = len(inside)
            inside.pop()
        return together

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(hold, range(4))) == [1] * 4


def test_features_go_from_storage_to_storage_and_a_sealed_shard_is_fetched_once(
    storage, scenemill, tmp_path
):
    content = write_tsv(tmp_path / "f.tsv").read_bytes()
    (storage.root / "f.tsv").fs.pipe_file("bucket/f.tsv", content)
    scenemill("import", storage.root / "f.tsv", "--out", storage.root / "store")
    scenemill("export", storage.root / "store", "--format", "lxmert", "--out", tmp_path / "b.tsv")
    assert (tmp_path / "b.tsv").read_bytes() == content
    store = SceneStore(storage.root / "store")
    store[next(iter(store))]
    storage.requests.clear()
    assert len(list(store.values())) > 1 and not storage.requests


def test_ingest_reads_each_span_once_for_four_partitions(storage, trained_run, monkeypatch):
    monkeypatch.setattr(ingest, "plan_spans", lambda *a: json_spans.plan_spans(*a, 200_000))
    recipe = load_recipe(trained_run.recipe, ["data.images_per_shard=10"])
    (state,) = Runner(recipe, storage.root / "run", Execution(1)).run(until="ingest")
    reads = [path for method, path in storage.requests if method == "GET" and "/buckets/" in path]
    spans = len({path.partition("?")[0] for path in reads})
    # Besides, a span's offsets, image ids and rejects are read once.
    assert spans > 10 and len(reads) <= spans * (20 / 4 + 5)
    assert state.output.manifest.figures["images"] == 200


@only_s3
def test_without_credentials_a_message_comes_at_once(storage, scenemill, monkeypatch, tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    assert "credentials" in scenemill("verify", "s3://bucket/run", fails=True)
    assert not storage.requests


@only_s3
def test_beams_own_s3_client_is_left_alone(storage):
    from apache_beam.io.aws.clients.s3 import boto3_client

    write_json(storage.root / "a", 1)
    assert boto3_client.Client.__module__ == boto3_client.__name__


@only_s3
def test_a_whole_run_lives_on_s3(storage, scenemill, trained_run):
    out = storage.root / "run"
    scenemill("run", trained_run.recipe, "--out", out)
    for name in ("predictions.json", "metrics.json"):
        assert (out / name).read_bytes() == (trained_run.folder / name).read_bytes()
    stages = json.loads(scenemill("status", trained_run.recipe, "--out", out, "--json"))["stages"]
    assert {stage["state"] for stage in stages.values()} == {"done"}
