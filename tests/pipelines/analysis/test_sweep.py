import json
import shutil

import pytest

from scenemill.pipelines.run.folder import RunFolder


@pytest.fixture
def sweep(scenemill, trained_run, tmp_path):
    shutil.copytree(trained_run.folder / "cache", tmp_path / "cache")
    options = ["--out", tmp_path, "--set", "reasoner.epochs=1", "--seeds", 2]
    return lambda *more, **keys: scenemill("sweep", trained_run.recipe, *options, *more, **keys)


def test_rows_share_their_stages_and_are_paired_with_the_first(sweep, tmp_path, browser):
    rows = ["--row", "cco-baseline", "--row", "cco-baseline+paper"]
    found = json.loads(sweep(*rows, "--json"))
    runs = [RunFolder(tmp_path / name) for names in found["groups"].values() for name in names]
    assert len({run.output("scenes").folder for run in runs}) == 1
    assert len({run.output("reasoner").folder for run in runs}) == 4
    figures = [run.output("evaluate").manifest.figures for run in runs]
    for table, figure in {"parsed": "accuracy", "gold": "from_gold_programs"}.items():
        first, second = found[f"from_{table}_programs"]
        expected = [own[figure] for own in figures]
        assert first["accuracies"] + second["accuracies"] == pytest.approx(expected, abs=0.01)
        low, high = second["difference_interval"]
        assert low < second["difference"] == pytest.approx(second["mean"] - first["mean"])
        assert second["difference"] < high
    assert "accuracy on part of train and val" in runs[0].output("reasoner").manifest.figures
    assert browser.open(tmp_path / "comparison.html") == []
    assert browser.each("#parsed td:first-child", "e.textContent") == rows[1::2]
    assert f"{first['mean']:.2f}" in sweep(*rows)


def test_a_wrong_row_is_refused_before_any_runs(sweep, tmp_path):
    assert "--row paper+x: no preset 'x'" in sweep("--row", "paper", "--row", "paper+x", fails=True)
    assert not (tmp_path / "paper").exists()
