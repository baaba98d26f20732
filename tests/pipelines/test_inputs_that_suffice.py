"""Runs that must start, and go on working, with no more than they need."""

import json
import shutil

import pytest

from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.run.folder import RunFolder
from scenemill.pipelines.run.scheduler import Runner
from scenemill.store.scenes import SceneStore


def test_gold_scenes_need_no_photographs(gqa, tmp_path):
    shutil.rmtree(gqa.folder / "images")
    Runner(gqa.recipe(scenes={"kind": "gold"}), tmp_path / "run", Execution(1)).run(until="shards")
    store = SceneStore(tmp_path / "run/outputs/scenes")
    assert (list(store), store["5"].width, store["1"].labels) == (
        list("12345"),
        40,
        ("thing1", "table"),
    )


@pytest.mark.parametrize("with_graphs", [False, True])
def test_a_store_given_as_features_brings_its_vocabulary(with_graphs, gqa, trained_run, tmp_path):
    store = trained_run.folder / "outputs/scenes"
    for path in [] if with_graphs else gqa.folder.glob("*Graphs.json"):
        path.unlink()
    lists = {"published": store} if with_graphs else {}
    recipe = gqa.recipe({"features": store}, vocabulary=lists)
    Runner(recipe, tmp_path / "run", Execution(1)).run(until="scenes")
    assert SceneStore(tmp_path / "run/outputs/scenes").vocabulary == SceneStore(store).vocabulary


def test_audit_reads_the_questions_that_init_picks(gqa, scenemill):
    gqa.write("train_all_questions.json", {str(n): gqa.question(1) for n in range(50)})
    (gqa.folder / "train_questions.json").rename(gqa.folder / "train_balanced_questions.json")
    assert json.loads(scenemill("audit", gqa.folder, "--json"))["tables"]["questions/train"] == 4
    named = gqa.folder / "train_all_questions.json"
    assert json.loads(scenemill("audit", named, "--json"))["tables"]["questions/train"] == 50


def test_a_run_moves_with_a_shared_cache_or_without_it(gqa, tmp_path):
    recipe = gqa.recipe(cache=tmp_path / "all/cache")
    for name in ("a", "b"):
        Runner(recipe, tmp_path / "all" / name, Execution(1)).run(until="ingest")
    alone = shutil.move(tmp_path / "all/b", tmp_path / "elsewhere")
    assert RunFolder(alone).output("ingest").rows("images") == 6
    (tmp_path / "all").rename(tmp_path / "moved")
    assert RunFolder(tmp_path / "moved/a").output("ingest").rows("images") == 6
    assert (tmp_path / "moved/a/outputs/ingest/manifest.json").is_file()
