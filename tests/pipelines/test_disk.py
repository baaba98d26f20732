import shutil
from types import SimpleNamespace

import pytest

from scenemill.io.paths import listing
from scenemill.pipelines.run.disk import room_for_scenes
from scenemill.pipelines.run.folder import RunFolder
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import Recipe, load_recipe
from scenemill.schema.errors import InputError

# Six images of 2,000 boxes with 2,048 numbers in 16 bits take 49 MB.
LARGE = {
    "detector": {"pretrained": "", "architecture": {"proposals": 2000, "depth": 50}},
    "scenes": {"kind": "visual", "min_boxes": 2000, "max_boxes": 2000, "parquet": False},
}


@pytest.fixture
def disk(monkeypatch):
    usage = SimpleNamespace(total=10**12, free=10**12)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    return usage


def test_the_formula_brackets_a_real_store_and_deducts_what_is_written(trained_run, tmp_path):
    recipe, store = load_recipe(trained_run.recipe), RunFolder(trained_run.folder).output("scenes")
    size = sum(status.st_size for status in listing(store.folder).values())
    labels = store.manifest.figures["vector size"]
    room = room_for_scenes(recipe, tmp_path, 200, labels, None)
    assert room.least < size and 0.5 < room.likely / size < 2
    assert room_for_scenes(recipe, tmp_path, 200, labels, store.folder).least == 0


@pytest.mark.parametrize(
    ("scenes", "gigabytes"),
    [
        ({}, 20.7),
        ({"kind": "visual"}, 21.9),
        ({"top_k": 10}, 0.4),
        ({"max_boxes": 18}, 10.4),
        ({"keep_features": True}, 42.7),
    ],
)
def test_the_store_of_all_of_gqa_has_the_size_of_its_arrays(scenes, gigabytes, tmp_path):
    recipe = Recipe(scenes=scenes | {"parquet": False})
    assert (
        round(room_for_scenes(recipe, tmp_path, 148_854, None, None).likely / 1e9, 1) == gigabytes
    )


def test_a_store_that_cannot_fit_is_refused_before_any_stage(gqa, tmp_path, disk):
    disk.free = 40_000_000
    runner = Runner(gqa.recipe(**LARGE), tmp_path / "run")
    with pytest.raises(InputError, match=r"not enough disk: .*49\.2 MB.* 40\.0 MB free.*top_k"):
        runner.run()
    assert not runner.run_folder.stages
    assert len(runner.run(until="vocabulary")) == 2


def test_a_disk_that_may_fill_gets_one_warning(gqa, tmp_path, disk, capsys):
    disk.free = 50_000
    training = {"pretrained": "", "steps": 1, "regions_per_image": 4}
    training["architecture"] = {"depth": 10, "width": 16, "shorter_side": 32, "proposals": 12}
    Runner(gqa.recipe(detector=training), tmp_path / "run").run(until="scenes")
    assert capsys.readouterr().err.count("the disk may fill") == 1


def test_a_disk_that_reports_no_size_has_no_limit(gqa, tmp_path, disk):
    disk.total = disk.free = 0
    assert Runner(gqa.recipe(**LARGE), tmp_path / "run").room().free is None


def test_a_finished_run_needs_no_room(trained_run):
    assert Runner(load_recipe(trained_run.recipe), trained_run.folder).room().likely == 0
