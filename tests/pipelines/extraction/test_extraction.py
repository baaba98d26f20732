"""The Python call, the Beam transform and the command, with an untrained detector."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.testing.util import assert_that, equal_to
from PIL import Image
from small_detector import BY_TWO, SMALL

from scenemill.featurize.detector.folder import SETTINGS, trained_images
from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.inference.writing import extract_shards
from scenemill.featurize.ready.folder import open_detector
from scenemill.io.files import write_json
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.extraction import ExtractScenes, extract
from scenemill.pipelines.extraction.shards import ExtractorKey, claim_slot, split_images
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import dump_recipe
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import ImageFile
from scenemill.sources.image_files import find_images
from scenemill.sources.image_list import ImageList
from scenemill.store.scenes import SceneStore


@pytest.fixture
def images(gqa):
    (gqa.folder / "images" / "empty.png").touch()
    return gqa.folder / "images"


def content(scene):
    if isinstance(scene, Reject):
        return scene.record, scene.reason
    return scene.image_id, scene.boxes.round(1).tolist(), scene.vectors.round(2).tolist()


def stored(folder):
    return list(map(content, SceneStore(folder).values()))


def stamps(store):
    return {path.stem: path.stat().st_mtime_ns for path in (store / "hdf5").iterdir()}


def test_a_folder_a_zip_and_the_transform_give_the_extractors_scenes(images, detector, tmp_path):
    files = find_images([images]).values()
    expected = sorted(map(content, Extractor(open_detector(detector), BY_TWO).scenes(files)))
    assert expected[-1] == ("empty", "empty image file")
    for index, source in enumerate([images, shutil.make_archive(tmp_path / "all", "zip", images)]):
        figures = extract(source, detector, tmp_path / str(index), BY_TWO).manifest.figures
        assert (
            figures.items() >= {"scenes": 6, "boxes": 18, "vector size": 7, "rejected": 1}.items()
        )
        assert stored(tmp_path / str(index)) == expected[:-1]
    with beam.Pipeline("FnApiRunner") as pipeline:
        paths = pipeline | beam.Create([file.path for file in files])
        assert_that(paths | ExtractScenes(detector, BY_TWO) | beam.Map(content), equal_to(expected))


def test_a_rerun_redoes_only_the_missing_and_damaged_shards(images, detector, tmp_path):
    extract(images, detector, store := tmp_path / "store", BY_TWO)
    before, scenes = stamps(store), stored(store)
    (store / "receipts" / "part-00001.json").unlink()
    (store / "hdf5" / "part-00002.h5").write_bytes(b"damaged")
    extract(images, detector, store, BY_TWO.model_copy(update={"batch_size": 1}))
    assert [name for name in before if stamps(store)[name] == before[name]] == ["part-00000"]
    assert stored(store) == scenes


def test_nothing_else_is_overwritten(images, detector, tmp_path):
    extract(images, detector, store := tmp_path / "store", BY_TWO)
    before = stamps(store)
    with pytest.raises(InputError, match="differs in kind; write to a new folder"):
        extract(images, detector, store, BY_TWO.model_copy(update={"kind": "visual"}))
    Image.new("RGB", (9, 9)).save(images / "1.jpg")
    with pytest.raises(InputError, match=r"1\.jpg: .* has this id from other bytes"):
        extract(images, detector, store, BY_TWO)
    for occupied in (detector, images / "1.jpg"):
        with pytest.raises(InputError, match="already holds something else"):
            extract(images, detector, occupied, BY_TWO)
    assert stamps(store) == before


def test_an_attempt_that_finished_no_shard_gives_way_to_another(images, detector, tmp_path):
    write_json(detector / SETTINGS, {"architecture": SMALL.model_dump() | {"depth": 18}})
    with pytest.raises(InputError, match=r"does not fit the settings\.json"):
        extract(images, detector, tmp_path / "store", BY_TWO)
    write_json(detector / SETTINGS, {"architecture": SMALL.model_dump()})
    assert extract(images, detector, tmp_path / "store", BY_TWO).manifest.figures["scenes"] == 6


def test_without_detectron2_the_calls_say_how_to_get_it(images, detector, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "detectron2", None)
    for call in (
        lambda: extract(images, detector, tmp_path / "s"),
        lambda: ExtractScenes(detector),
    ):
        with pytest.raises(InputError, match=r"needs detectron2, .* conda-forge"):
            call()


def test_a_failed_write_behind_the_network_is_raised(images, detector, tmp_path):
    (tmp_path / "hdf5").touch()
    shards = {key: [file] for key, file in find_images([images]).items()}
    with pytest.raises(FileExistsError):
        extract_shards(Extractor(open_detector(detector), BY_TWO), shards, tmp_path)


@pytest.mark.parametrize(
    ("flags", "gpus", "workers", "together"),
    [((), 0, 1, 1), ((), 1, 1, 7), ((), 8, 8, 6), (("--runner=DaskRunner",), 0, 1, 1)],
)
def test_workers_follow_the_gpus(flags, gpus, workers, together, detector, tmp_path, monkeypatch):
    monkeypatch.setattr("scenemill.featurize.device.gpu_count", lambda: gpus)
    key = ExtractorKey.of(open_detector(detector), BY_TWO)
    files = ImageList((ImageFile(str(number), f"{number}.jpg") for number in range(290)), Counter())
    shards = split_images(
        key, files, files.rows, map(str, range(999)), tmp_path / "store", Execution(4, flags)
    )
    assert (len(shards.tasks), shards.workers, shards.together) == (145, workers, together)


def test_each_worker_takes_the_lowest_free_slot(tmp_path):
    held = [claim_slot(tmp_path) for _ in range(3)]
    assert [number for number, _ in held] == [0, 1, 2]
    held[1][1].release()
    assert claim_slot(tmp_path)[0] == 1


def test_the_command_with_given_boxes_on_two_workers(scenemill, images, detector, tmp_path):
    boxes = {"1": [[1, 2, 30, 20]], "2": [], "5": [[0, 0, 9, 9]] * 2, "elsewhere": []}
    write_json(tmp_path / "boxes.json", boxes)
    options = ["--boxes", "boxes.json", "--set", "kind=visual", "--set", "images_per_shard=3"]
    command = ["extract", images, "--detector", detector, "--out", "store", "--json", *options]
    figures = json.loads(scenemill(*command, "--", "--direct_num_workers=2", cwd=tmp_path))
    assert (figures["rejected"], figures["ids_without_an_image"]) == (4, 1)
    store = SceneStore(tmp_path / "store")
    assert {key: scene.boxes.tolist() for key, scene in store.items()} | {"elsewhere": []} == boxes
    assert store["5"].vectors.shape == (2, 128)
    assert "colour: unknown key" in scenemill(*command, "--set", "colour=red", fails=True)
    assert "either --run or" in scenemill(*command, "--run", tmp_path, fails=True)


def test_torchrun_trains_a_detector_that_the_command_extracts_with(scenemill, gqa, tmp_path):
    training = {"architecture": SMALL, "pretrained": "", "steps": 3, "learning_rate": 0.001}
    recipe = gqa.recipe(detector=training | {"regions_per_image": 8}, scenes=BY_TWO)
    Runner(recipe, run := tmp_path / "run", Execution(1)).run(until="vocabulary")
    (tmp_path / "recipe.toml").write_text(dump_recipe(recipe), encoding="utf-8")
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    script = ["-m", "scenemill", "run", "recipe.toml", "--out", run, "--only", "detector"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, *launch, *meeting, *script, "--json"]
    printed = subprocess.check_output(command, env=environment, cwd=tmp_path, timeout=200)
    assert json.loads(printed)["stages"]["detector"]["state"] == "ran"
    assert trained_images(run / "outputs" / "detector") == {"1", "2", "3", "4"}

    scenemill("extract", gqa.folder / "images", "--run", run, "--out", tmp_path / "store")
    shapes = [scene.boxes.shape for scene in SceneStore(tmp_path / "store").values()]
    np.testing.assert_array_equal(shapes, [(3, 4)] * 6)
