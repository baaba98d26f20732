"""`import scenemill`, as a script or a notebook uses it."""

import html
import json
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
from PIL import Image
from torch.utils.data import DataLoader

import scenemill as api
from scenemill.featurize.detector.modeling import weights


@pytest.fixture(scope="module")
def run(trained_run):
    return api.open_run(str(trained_run.folder))


@pytest.fixture(scope="module")
def images(trained_run):
    return trained_run.sample / "gqa/images"


def test_the_import_is_lazy_and_every_name_is_there(scenemill):
    check = "import sys, scenemill; print({'torch', 'numpy', 'apache_beam'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
    assert all(getattr(api, name).__doc__ for name in api.__all__)
    assert scenemill("--version") == f"scenemill {version('scenemill')}\n"


def test_extract_takes_strings_and_a_dict(run, images, tmp_path):
    options = {"detector": f"{run.folder}/outputs/detector", "out": str(tmp_path / "scenes")}
    with pytest.raises(api.InputError, match="settings: max_box: unknown key"):
        api.extract(str(images / "1.jpg"), settings={"max_box": 3}, **options)
    store = api.extract(str(images / "1.jpg"), settings={"min_boxes": 3, "max_boxes": 3}, **options)
    assert store["1"].labels == run.scenes["1"].labels[:3]


def test_run_takes_changes_dotted_or_nested(trained_run, tmp_path):
    changes = {"vocabulary.classes": 9, "vocabulary": {"attributes": 7}}
    made = api.run(trained_run.recipe, out=tmp_path, settings=changes, until="vocabulary")
    assert "classes 9, attributes 7" in made._repr_html_()
    with pytest.raises(api.InputError, match="stage evaluate is missing"):
        _ = made.metrics


def test_a_run_has_its_metrics_and_its_examples(run):
    assert run.metrics == json.loads((run.folder / "metrics.json").read_text())
    assert run.dataset("train")[0].scene.image_id in run.scenes


def test_ask_takes_a_path_or_a_pil_image_and_loads_the_models_once(
    trained_run, images, monkeypatch
):
    run, loads, load = api.open_run(trained_run.folder), [], weights.load_detector
    monkeypatch.setattr(weights, "load_detector", lambda path: loads.append(path) or load(path))
    questions = ["What color is the car?", "Is there a cat?"]
    expected = [each.answer for each in run.ask(images / "1.jpg", questions)]
    parser = run._trained.parser
    assert [run.ask(Image.open(images / "1.jpg"), text).answer for text in questions] == expected
    assert len(loads) == 1 and run._trained.parser is parser


@pytest.mark.parametrize("workers", [0, 1])
def test_a_data_loader_batches_a_store(run, workers):
    batches = list(DataLoader(run.scenes, batch_size=64, shuffle=True, num_workers=workers))
    assert sorted(key for batch in batches for key in batch["image_id"]) == sorted(run.scenes)
    batch = batches[0]
    assert not batch["present"].all() and not batch["vectors"][~batch["present"]].any()
    for key, vectors, present in zip(
        *map(batch.get, ("image_id", "vectors", "present")), strict=True
    ):
        np.testing.assert_array_equal(vectors[present], run.scenes[key].vectors)


def test_a_sampler_of_ids_gets_scenes(run):
    (scenes,) = DataLoader(run.scenes, 2, sampler=["2", "1"], collate_fn=list)
    assert [scene.image_id for scene in scenes] == ["2", "1"]


def test_results_show_themselves_with_text_as_text(run, images):
    scene, answer = run.scenes["1"], run.ask(images / "1.jpg", "Is there a <b>cat</b>?")
    assert scene.labels[0] in scene._repr_html_() and "200 symbolic" in run.scenes._repr_html_()
    assert (
        f"&lt;b&gt;cat&lt;/b&gt;? → declined: {html.escape(answer.declined)}"
        in answer._repr_html_()
    )


def test_a_scene_draws_its_best_box_where_it_lies():
    boxes = np.array([[0, 0, 1, 1], [10, 10, 30, 20]])
    scene = api.Scene("a", 48, 24, boxes, np.array([0.1, 0.9]), np.zeros((2, 1)))
    pixels = np.array(scene.draw(Image.new("L", (96, 48)), max_boxes=1))
    rows, columns = pixels.any(2).nonzero()
    assert pixels.shape == (480, 960, 3)
    corners = [columns.min(), rows.min(), columns.max(), rows.max()]
    np.testing.assert_allclose(corners, [200, 200, 600, 400], atol=2)
