"""What a release stored must open in every later one. Never write these archives anew.

`format-1.tar.xz` was made by commit 278a29a from a synthetic sample of 40 images: two finished
runs, one stopped at its reasoner's step 60, two extracted stores and an imported one.
"""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

from scenemill import InputError, merge
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.extraction import extract
from scenemill.pipelines.run.folder import RECIPE, RunFolder, verify_folder
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import load_recipe
from scenemill.store.scenes import SceneStore
from scenemill.train import loop
from scenemill.train.reasoner.dataset import ExampleDataset

TESTDEV = "data/gqa/questions/testdev_balanced_questions.json"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    shutil.unpack_archive(Path(__file__).parent / "data/format-1.tar.xz", folder, filter="data")
    return folder


def answers(path):
    return {row["questionId"]: row["prediction"] for row in json.loads(path.read_text())}


@pytest.mark.parametrize("name", ["cco", "fol", "interrupted", "visual", "top-k", "imported"])
def test_every_file_verifies(stored, name):
    checked, faults = verify_folder(stored / name)
    assert checked and not faults


@pytest.mark.parametrize("name", ["cco/outputs/scenes", "visual", "imported"])
def test_a_store_gives_what_its_files_hold(stored, name):
    store = SceneStore(stored / name)
    with h5py.File(stored / name / "hdf5/part-00000.h5") as file:
        scenes = [store[image_id] for image_id in file["image_id"].asstr()]
        assert len(scenes) == len(store) == 40
        for column in ("boxes", "scores", "vectors"):
            joined = np.concatenate([getattr(scene, column) for scene in scenes])
            np.testing.assert_array_equal(joined, file[column])


def test_a_top_k_store_gives_the_largest_values(stored):
    dense = SceneStore(stored / "cco/outputs/scenes")
    for image_id, scene in SceneStore(stored / "top-k").items():
        kept = scene.vectors > 0
        assert set(kept.sum(1)) <= {2, 3, 4, 5, 6}
        np.testing.assert_allclose(scene.vectors[kept], dense[image_id].vectors[kept], atol=1e-3)


def test_an_imported_store_exports_its_source(stored, scenemill, tmp_path):
    scenemill("export", stored / "imported", "--format", "bottom-up", "--out", tmp_path / "f.tsv")
    assert (tmp_path / "f.tsv").read_bytes() == (stored / "features.tsv").read_bytes()


def test_the_detector_detects_as_it_did(stored, tmp_path):
    run = RunFolder(stored / "cco")
    settings = SceneSettings(min_boxes=4, max_boxes=10, precision="float32")
    extract(stored / "data/gqa/images", run.output("detector").folder, tmp_path, settings)
    now = SceneStore(tmp_path)
    for image_id, scene in SceneStore(run.output("scenes").folder).items():
        np.testing.assert_allclose(now[image_id].boxes, scene.boxes, atol=0.05)
        np.testing.assert_allclose(now[image_id].vectors, scene.vectors, atol=5e-3)


@pytest.mark.parametrize("name", ["cco", "fol"])
def test_the_parser_and_the_reasoner_answer_as_they_did(stored, scenemill, tmp_path, name):
    scenemill("predict", stored / TESTDEV, "--run", stored / name, "--out", tmp_path / "p.json")
    assert answers(tmp_path / "p.json") == answers(stored / name / "predictions.json")


def test_the_shards_hold_every_question(stored):
    outputs = stored / "cco/outputs"
    examples = ExampleDataset(outputs / "shards", outputs / "scenes")
    train = json.loads((stored / TESTDEV.replace("testdev", "train")).read_text()).values()
    assert sorted(example.scene.image_id for example in examples) == sorted(
        question["imageId"] for question in train
    )


def test_a_stopped_training_goes_on_from_its_checkpoint(stored, tmp_path, monkeypatch):
    steps, take_step = [], loop._take_step

    def noted(training, batch, step):
        steps.append(step)
        return take_step(training, batch, step)

    monkeypatch.setattr(loop, "_take_step", noted)
    monkeypatch.setattr(
        loop, "_finished", lambda _, history: history.step > 60
    )  # it is out of patience
    folder = shutil.copytree(stored / "interrupted", tmp_path / "run", symlinks=True)
    Runner(load_recipe(stored / "interrupted" / RECIPE), folder).run(until="reasoner")
    assert steps[0] == 60


@pytest.mark.parametrize(("name", "spoiled"), [("cco", ["reasoner"]), ("fol", [])])
def test_only_what_a_fault_may_have_spoiled_runs_again(stored, tmp_path, name, spoiled):
    root = shutil.copytree(stored, tmp_path / "stored", symlinks=True)
    runner = Runner(load_recipe(root / name / RECIPE), root / name)
    runner.run(until="shards")
    assert TrainedRun.open(root / name).answerer.guess
    ran = [state.name for state in runner.run(until="evaluate") if state.state == "ran"]
    assert ran == [*spoiled, "evaluate"]
    assert [state.name for state in runner.status() if state.state != "done"] == ["report"]


@pytest.mark.parametrize("name", ["cco", "visual", "imported"])
def test_what_was_stored_without_provenance_says_so(stored, scenemill, name):
    assert "origin: unknown: it was stored before" in scenemill("verify", stored / name)


def test_an_old_store_grows_and_keeps_its_schema(stored, tmp_path):
    folder = shutil.copytree(stored / "visual", tmp_path / "store")
    images = shutil.copytree(stored / "data/gqa/images", tmp_path / "images")
    detector = RunFolder(stored / "cco").output("detector").folder
    settings = SceneSettings(kind="visual", min_boxes=4, max_boxes=10, precision="float32")
    first, second = sorted(images.iterdir())[:2]
    first.rename(images / "new.jpg")
    shutil.copy(second, first)
    with pytest.raises(InputError, match="other bytes"):
        extract(images, detector, folder, settings)
    shutil.copy(images / "new.jpg", first)
    assert extract(images, detector, folder, settings).manifest.figures["added"] == 1
    np.testing.assert_allclose(
        SceneStore(folder)["new"].vectors, SceneStore(folder)[first.stem].vectors, atol=0.01
    )
    assert (
        len({pq.read_schema(path).field("vector").type for path in folder.glob("parquet/*")}) == 1
    )


@pytest.mark.parametrize("name", ["cco/outputs/scenes", "visual", "top-k", "imported"])
def test_merge_migrates_a_store(stored, tmp_path, name):
    old, new = SceneStore(stored / name), merge([stored / name], tmp_path / "new")
    assert (new.dataset.manifest.format_version, list(new)) == (2, list(old))
    for before, after in zip(old.regions(), new.regions(), strict=True):
        np.testing.assert_equal(vars(after), vars(before))
    before, after = (pq.read_table(store.folder / "parquet") for store in (old, new))
    assert "unknown" in new.origin
    assert "halffloat" not in str(after.schema) and after.to_pylist() == before.to_pylist()
