"""The package as pip installs it, run outside the checkout, where detectron2 is absent."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from scenemill.store.scenes import SceneStore

ROOT = Path(__file__).parents[1]
SHIPPED = ["scenemill", "configs", "featurize", "parse", "pipelines", "train"]
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]
SHORT = ["scenes.kind=gold", "parser.steps=20", "parser.architecture.width=16", "reasoner.epochs=1"]


def call(*command, cwd):
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in SHIPPED:
        shutil.copytree(ROOT / name, folder / name, True, shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "all", cwd=folder)
    return folder


def install(requirement, folder):
    """Gives a new environment this one's libraries, but for detectron2 and the checkout."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith(("detectron2", "scenemill", "__editable__", "__pycache__")):
            (packages / entry.name).symlink_to(entry)
    call(folder / "bin/python", *PIP[1:], "install", *OFFLINE, requirement, cwd=folder)
    return packages / "scenemill"


def names_under(folder):
    return {
        (parent / name).relative_to(folder)
        for parent, _, names in folder.walk(follow_symlinks=True)
        for name in names
        if parent.name != "__pycache__"
    }


def test_a_git_url_installs_every_file(repository, tmp_path):
    package = install(f"git+{repository.as_uri()}", tmp_path)
    assert names_under(package) == names_under(repository / "scenemill")


@pytest.fixture(scope="module")
def wheel_command(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, repository, cwd=folder)
    install(next(folder.glob("*.whl")), folder / "env")
    return folder / "env/bin/scenemill"


@pytest.fixture
def scenemill(wheel_command, tmp_path):
    def run(*arguments):
        command = [wheel_command, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_a_wheel_names_what_is_in_photographs(scenemill, photographs, hub_models, tmp_path):
    for command in (
        ("extract", photographs, "--out", "scenes"),
        ("show", "scenes", photographs, "--out", "page.html"),
    ):
        assert (done := scenemill(*command)).returncode == 0, done.stderr
    store = SceneStore(tmp_path / "scenes")
    assert store["chelsea"].labels[0] == "cat" and "cat" not in store["coffee"].labels
    assert {"cup", "spoon"} <= set(store["coffee"].labels[:5])
    assert "sky" in store["rocket"].labels  # the box model has no such class
    assert store["astronaut"].labels[0] in ("person", "woman")
    assert store["astronaut"].attributes[0] != "orange"  # her suit is
    assert store["coffee"].features.shape == (len(store["coffee"].boxes), 768)
    assert " cat " in (tmp_path / "page.html").read_text()


def test_a_wheel_runs_all_but_the_detector(scenemill, tmp_path):
    scenemill("sample", "data", "--images", "40")
    scenemill("init", "--gqa", "data/gqa", "--preset", "demo", "--out", "r.toml")
    refused = scenemill("run", "r.toml")
    assert refused.returncode == 1
    assert refused.stderr.count("\n") == 1 and "conda-forge detectron2" in refused.stderr

    finished = scenemill("run", "r.toml", *(f"--set={setting}" for setting in SHORT))
    assert finished.returncode == 0, finished.stderr
    assert len(json.loads((tmp_path / "runs/r/predictions.json").read_text())) == 56
    assert "<style" in (tmp_path / "runs/r/report.html").read_text()
