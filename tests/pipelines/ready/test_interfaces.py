"""Both ready detectors through every way in, with small random models."""

import json
import shutil

import apache_beam as beam
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to
from huggingface_hub import constants
from PIL import Image

from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import open_detector, ready_settings
from scenemill.pipelines.analysis.asking import ask
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.extraction import ExtractScenes, extract
from scenemill.pipelines.features.exporting import export_store
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import load_recipe
from scenemill.schema.errors import InputError
from scenemill.sources.features.layouts import open_features
from scenemill.store.scenes import SceneStore

FIVE = SceneSettings(min_boxes=5, max_boxes=5, precision="float32")
BRIEF = {
    "scenes": FIVE,
    "parser": {"steps": 2, "architecture": {"width": 16}},
    "reasoner": {"epochs": 1, "embedding_size": 8, "hidden_size": 8, "pair_size": 8},
}


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))


@pytest.fixture(params=["tiny_zero_shot", "bottom_up_weights"])
def ready(request):
    return ready_settings(request.getfixturevalue(request.param))


def content(scene):
    return scene.image_id, scene.labels, scene.attributes, scene.features.round(1).tolist()


def test_the_call_and_the_transform_give_the_same_scenes(ready, photographs, tmp_path):
    extract(photographs, ready, tmp_path / "store", FIVE)
    scenes = list(SceneStore(tmp_path / "store").values())
    assert [len(scene.labels) for scene in scenes] == [5] * 4
    with beam.Pipeline("FnApiRunner") as pipeline:
        found = pipeline | beam.Create(sorted(photographs.iterdir())) | ExtractScenes(ready, FIVE)
        assert_that(found | beam.Map(content), equal_to(list(map(content, scenes))))


def test_one_pass_gives_labels_and_features_in_either_kind(ready, photographs, tmp_path):
    changes = {"both": {}, "visual": {"kind": "visual"}, "bare": {"keep_features": False}}
    for name, change in changes.items():
        extract(photographs, ready, tmp_path / name, FIVE.model_copy(update=change))
    both, visual, bare = (SceneStore(tmp_path / name)["coffee"] for name in changes)
    assert content(both) == content(visual) and bare.features is None
    np.testing.assert_array_equal(visual.vectors, both.features)
    for name in ("both", "visual"):
        figures = export_store(tmp_path / name, "lxmert", tmp_path / f"{name}.tsv")
        assert figures["features"] == "region features"
        assert str(tmp_path / name / "vocabulary.json") in figures["label_ids"]
        (part,) = open_features(tmp_path / f"{name}.tsv").parts()
        row = next(image.arrays for image in part() if image.image_id == "coffee")
        names = json.loads((tmp_path / name / "vocabulary.json").read_text())["classes"]["names"]
        assert tuple(names[column] for column in row["class_ids"]) == both.labels
        np.testing.assert_array_equal(row["features"], both.features)
    assert (
        "label probabilities" in export_store(tmp_path / "bare", "npz", tmp_path / "n")["features"]
    )
    table = pq.read_table(tmp_path / "both/parquet", filters=[("image_id", "=", "coffee")])
    assert table["features"].to_pylist() == both.features.tolist()
    export_store(tmp_path / "both", "hdf5", tmp_path / "all.h5")
    with h5py.File(tmp_path / "all.h5") as file:
        np.testing.assert_array_equal(file["features"][10:15], both.features)
    with pytest.raises(InputError, match="differs in keep_features"):
        extract(photographs, ready, tmp_path / "bare", FIVE)


def test_given_boxes_come_back_labelled(ready, photographs, tmp_path):
    boxes = {"coffee": [[170, 15, 410, 300], [0, 0, 1, 1]], "rocket": []}
    (tmp_path / "boxes.json").write_text(json.dumps(boxes))
    extract(photographs, ready, tmp_path / "store", FIVE, tmp_path / "boxes.json")
    store = SceneStore(tmp_path / "store")
    assert {key: scene.boxes.tolist() for key, scene in store.items()} == boxes
    assert len(store["coffee"].labels) == len(store["coffee"].features) == 2


def test_in_a_recipe_it_replaces_the_training(ready, gqa, photographs, tmp_path):
    gqa.write("testdev_questions.json", {"06": gqa.question(6) | {"imageId": "n6"}})
    (gqa.folder / "images/6.jpg").rename(gqa.folder / "images/n6.jpg")
    recipe = gqa.recipe(detector={"ready": ready}, **BRIEF)
    states = Runner(recipe, tmp_path / "made", Execution(1)).run()
    assert {state.name: state.output for state in states}["detector"].manifest.figures == {
        "ready": ready.name
    }
    run = shutil.move(tmp_path / "made", tmp_path / "moved")
    names = SceneStore(run / "outputs/scenes").vocabulary.classes.names
    assert ("thing1" in names, "thing5" in names) == (ready.name == "zero-shot", False)
    (answer,) = ask(photographs / "coffee.jpg", "What color is thing1?", run)
    assert answer.steps[0].boxes[0].label.endswith(names)
    extract(gqa.folder / "images", run / "outputs/detector", tmp_path / "again", FIVE)
    again, first = SceneStore(tmp_path / "again"), SceneStore(run / "outputs/scenes")
    assert list(map(content, again.values())) == list(map(content, first.values()))


def test_without_graphs_a_recipe_takes_the_built_in_list(tiny_zero_shot, gqa, scenemill, tmp_path):
    for path in gqa.folder.glob("*Graphs.json"):
        path.unlink()
    models = ["--box-model", tiny_zero_shot.box_model, "--label-model", tiny_zero_shot.label_model]
    recipe = tmp_path / "recipe.toml"
    scenemill("init", "--gqa", gqa.folder, "--detector", "zero-shot", *models, "--out", recipe)
    offline = ["--set", 'reasoner.word_vectors.text_model=""']
    assert scenemill("download", recipe, *offline) == "detector: zero-shot\n"
    Runner(load_recipe(recipe), tmp_path / "run", Execution(1)).run(until="scenes")
    vocabulary = SceneStore(tmp_path / "run/outputs/scenes").vocabulary
    assert vocabulary == open_detector(tiny_zero_shot).vocabulary


def test_bottom_up_is_not_scored_on_images_that_it_trained_on(bottom_up_weights, gqa, tmp_path):
    sections = {"detector": {"ready": ready_settings(bottom_up_weights)}, **BRIEF}
    with pytest.raises(InputError, match="trained on image 6"):
        Runner(gqa.recipe(**sections), tmp_path / "a", Execution(1)).run()
    (gqa.folder / "testdev_questions.json").unlink()
    with pytest.raises(InputError, match="trained on most of val's images"):
        Runner(gqa.recipe(**sections), tmp_path / "b", Execution(1)).run()


def test_a_run_refuses_a_model_that_has_changed(tiny_zero_shot, gqa, tmp_path):
    labels = shutil.copytree(tiny_zero_shot.label_model, tmp_path / "labels")
    ready = tiny_zero_shot.model_copy(update={"label_model": str(labels)})
    Runner(gqa.recipe(detector={"ready": ready}), tmp_path / "run").run(until="detector")
    (labels / "preprocessor_config.json").write_text("{}")
    with pytest.raises(InputError, match="its models or labels have changed"):
        open_detector(tmp_path / "run/outputs/detector")


def test_another_vocabulary_does_not_join_a_store(tiny_zero_shot, photographs, tmp_path):
    (own := tmp_path / "own.txt").write_text("cat\ncup\n")
    extract(photographs, tiny_zero_shot, tmp_path / "store", FIVE, vocabulary=own)
    assert set(SceneStore(tmp_path / "store")["coffee"].labels) <= {"cat", "cup"}
    with pytest.raises(InputError, match="differs in the detector"):
        extract(photographs, tiny_zero_shot, tmp_path / "store", FIVE)


def test_an_adopted_store_does_not_get_the_recipes_names(tiny_zero_shot, gqa, tmp_path):
    visual = FIVE.model_copy(update={"kind": "visual"})
    extract(gqa.folder / "images", tiny_zero_shot, tmp_path / "store", visual)
    recipe = gqa.recipe({"features": tmp_path / "store"}, scenes=visual)
    Runner(recipe, tmp_path / "run", Execution(1)).run(until="scenes")
    assert SceneStore(tmp_path / "store")["1"].labels
    assert not SceneStore(tmp_path / "run/outputs/scenes")["1"].labels


def test_init_says_where_to_get_bottom_ups_lists(gqa, scenemill, tmp_path):
    command = ["init", "--gqa", gqa.folder, "--out", tmp_path / "r.toml", "--detector"]
    assert "not zero-shot or bottom-up" in scenemill(*command, "bottomup", fails=True)
    assert "only for --detector zero" in scenemill(
        *command, "bottom-up", "--box-model=a", fails=True
    )
    assert "objects_vocab.txt" in scenemill(*command, "bottom-up")
    recipe = load_recipe(tmp_path / "r.toml")
    assert (recipe.detector.ready.name, recipe.scenes.kind) == ("bottom-up", "visual")


@pytest.mark.parametrize(
    ("name", "advice"),
    [("zero-shot", "hf download google/siglip2"), ("bottom-up", "pytorch_model.bin")],
)
def test_with_no_network_one_message_says_what_to_get(
    name, advice, scenemill, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    Image.new("RGB", (9, 9)).save(tmp_path / "a.png")
    command = ["extract", tmp_path / "a.png", "--detector", name, "--out", tmp_path / "store"]
    assert advice in scenemill(*command, fails=True)
    assert not (tmp_path / "store").exists()
