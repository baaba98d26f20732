"""No command replaces or deletes what it did not write."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from scenemill.store.ownership import staging


@pytest.fixture(scope="module")
def testdev(trained_run):
    return trained_run.sample / "gqa/questions/testdev_balanced_questions.json"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", ["parser train", "parser parse", "extract", "import", "run"])
def test_a_folder_with_a_file_named_like_ours_is_refused_untouched(
    command, scenemill, trained_run, testdev, tmp_path
):
    run, mine = trained_run.folder, tmp_path / "project"
    records = ("training.json", "scratch/inputs.json", "extraction.json", "parsed-from.json")
    for name in (*records, ".import.json", "recipe.resolved.toml", "tensorboard/events"):
        (mine / name).parent.mkdir(parents=True, exist_ok=True)
        (mine / name).write_text('["a", "b", "c"]' if "inputs" in name else '{"mine": 1}')
    if command == "import":
        scenemill("export", run / "outputs/scenes", "--format", "npz", "--out", tmp_path / "npz")
    arguments = {
        "parser train": [testdev, "--set", "steps=2"],
        "parser parse": [testdev, "--model", run / "outputs/parser"],
        "extract": [trained_run.sample / "gqa/images/1.jpg", "--run", run],
        "import": [tmp_path / "npz"],
        "run": [trained_run.recipe],
    }[command]
    before = contents(mine)
    message = scenemill(*command.split(), *arguments, "--out", mine, fails=True)
    assert "already holds something else" in message or "would be replaced" in message
    assert contents(mine) == before


@pytest.mark.parametrize(
    ("command", "lookalike"),
    [
        ("programs", '{"question_id":"1","my_notes":"weeks of work"}\n'),
        ("predict", '[{"questionId":"1","prediction":"no","my_notes":"weeks of work"}]'),
        ("show", "<!doctype html><title>My notes on · scenemill</title><p>weeks of work"),
    ],
)
def test_a_lookalike_file_needs_force_and_our_own_does_not(
    command, lookalike, scenemill, trained_run, testdev, tmp_path
):
    arguments = {
        "programs": [testdev],
        "predict": [testdev, "--run", trained_run.folder],
        "show": [trained_run.folder / "outputs/scenes", trained_run.sample / "gqa/images/1.jpg"],
    }[command]
    (out := tmp_path / "out").write_text(lookalike)
    assert "--force" in scenemill(command, *arguments, "--out", out, fails=True)
    assert out.read_text() == lookalike
    scenemill(command, *arguments, "--out", out, "--force")
    assert "weeks of work" not in out.read_text()
    scenemill(command, *arguments, "--out", out)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_not_even_force_replaces_an_input(scenemill, testdev, tmp_path):
    own = shutil.copy(testdev, tmp_path)
    assert "holds the input" in scenemill("programs", own, "--out", own, "--force", fails=True)
    assert json.loads(Path(own).read_text())


def test_a_killed_export_is_cleared_and_a_racing_one_refused(scenemill, trained_run, tmp_path):
    out = tmp_path / "objects"
    command = ["export", trained_run.folder / "outputs/scenes", "--format", "npz", "--out", out]
    with staging(out):
        assert "another run is writing" in scenemill(*command, fails=True)
    with subprocess.Popen([Path(sys.executable).with_name("scenemill"), *command]) as export:
        while export.poll() is None and not any(tmp_path.glob(".*/work/objects/*")):
            time.sleep(0.001)
        export.kill()
    shutil.rmtree(out, ignore_errors=True)  # on a fast machine it may have finished
    scenemill(*command)
    assert [path.name for path in tmp_path.iterdir()] == ["objects"]
