"""What a release stored must open in every later one. Never write these archives anew.

`format-1.tar.xz` was made by commit 278a29a from a synthetic sample of 40 images: two finished
runs, one stopped at its reasoner's step 60, two extracted stores and an imported one.
"""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from scenemill.featurize.detector.settings import SceneSettings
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
    folder = shutil.copytree(stored / "interrupted", tmp_path / "run", symlinks=True)
    Runner(load_recipe(stored / "interrupted" / RECIPE), folder).run(until="reasoner")
    assert steps[0] == 60


@pytest.mark.parametrize("name", ["cco", "fol"])
def test_no_stage_is_stale_but_those_whose_version_rose(stored, name):
    states = Runner(load_recipe(stored / name / RECIPE), stored / name).status()
    assert [state.name for state in states if state.state != "done"] == ["evaluate", "report"]
