import numpy as np
import pytest

from scenemill.featurize.detector.folder import trained_images
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import load_recipe
from scenemill.schema.errors import InputError
from scenemill.store.scenes import SceneStore

from .files import assert_holds_features, image, imported, write_tsv

ROWS = [image(str(number), 2) for number in range(1, 7)]


@pytest.fixture
def scenes(gqa, tmp_path):
    def run(features, published=None, kind="symbolic"):
        sections = {"vocabulary": {"published": published}, "scenes": {"kind": kind}}
        recipe = gqa.recipe({"features": features}, **sections)
        states = Runner(recipe, tmp_path / "run").run(until="scenes")
        assert "detector" not in [state.name for state in states]
        return SceneStore(states[-1].output.folder)

    return run


def test_a_file_and_its_store_give_the_same_symbolic_scenes(tmp_path, scenes, lists):
    path = write_tsv(tmp_path / "f.tsv", ROWS)
    store = imported(path, tmp_path / "store", vocabulary=lists)
    for features in (path, store.folder):
        found = scenes(features, lists)
        assert found.layout == store.layout
        read = ([vars(each.read(key, labels=True)) for key in each] for each in (found, store))
        np.testing.assert_equal(*read)


def test_visual_scenes_need_no_lists(tmp_path, scenes):
    path = write_tsv(tmp_path / "f.tsv", [row | {"classes": np.array([900, 901])} for row in ROWS])
    assert_holds_features(scenes(path, kind="visual"), ROWS)
    assert_holds_features(scenes(imported(path, tmp_path / "store").folder, kind="visual"), ROWS)
    with pytest.raises(InputError, match=r"set vocabulary\.published"):
        scenes(path)


def test_a_store_that_does_not_fit_is_refused_by_name(tmp_path, scenes, lists):
    store = imported(write_tsv(tmp_path / "f.tsv", ROWS), tmp_path / "store", vocabulary=lists)
    with pytest.raises(InputError, match=f"follow the vocabulary {store.layout.vocabulary}"):
        scenes(store.folder)
    with pytest.raises(InputError, match="its scenes are symbolic"):
        scenes(store.folder, lists, "visual")
    [shard] = store.dataset.paths("hdf5", ".h5")
    shard.write_bytes(shard.read_bytes().replace(ROWS[0]["boxes"].tobytes(), bytes(32)))
    with pytest.raises(InputError, match="damaged"):
        scenes(store.folder, lists)


def test_an_extracted_store_is_not_scored_where_its_detector_trained(trained_run, tmp_path):
    outputs = trained_run.folder / "outputs"
    seen = trained_images(outputs / "detector")
    store = SceneStore(outputs / "scenes")
    assert store.trained_images == seen != set()

    recipe = load_recipe(trained_run.recipe)
    data = recipe.data.model_copy(update={"features": store.folder})
    Runner(recipe.model_copy(update={"data": data}), tmp_path / "run").run(until="scenes")
    run = TrainedRun.open(tmp_path / "run")
    assert "detector" not in run.outputs
    run.refuse_trained_images(store.keys() - seen)
    with pytest.raises(InputError, match=f"trained on image {min(seen)}"):
        run.refuse_trained_images(store)


def test_features_that_lie_beside_the_images_are_fingerprinted(gqa, tmp_path):
    recipe = gqa.recipe({"features": gqa.folder / "images"}, scenes={"kind": "visual"})
    for width in (8, 16):
        arrays = {"x": np.ones((1, width), np.float32), "bbox": np.float32([[0, 0, 9, 9]])}
        np.savez(gqa.folder / "images/1.npz", **arrays, width=40, height=30)
        output = Runner(recipe, tmp_path / "run").run(until="scenes")[-1].output
        assert SceneStore(output.folder).layout.size == width


def test_init_names_the_flag_for_labels_and_ties_need_them(gqa, scenemill, tmp_path):
    features = write_tsv(tmp_path / "f.tsv")
    options = ["--features", features, "--preset", "few-questions", "--out", tmp_path / "r.toml"]
    assert "labels, which are not used. Name their lists with --vocabulary" in scenemill(
        "init", "--gqa", gqa.folder, *options
    )
    assert load_recipe(tmp_path / "r.toml").reasoner.tie_to_labels is False
    with pytest.raises(InputError, match="visual scenes have no labels to tie to"):
        Runner(
            load_recipe(tmp_path / "r.toml", ["reasoner.tie_to_labels=true"]), tmp_path / "run"
        ).run()
