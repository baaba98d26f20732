import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from scenemill.recipe import dump_recipe, load_recipe

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """Excerpts of GQA and Visual Genome, which are not ours to ship."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SCENEMILL_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real data: set SCENEMILL_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def scenemill():
    """Runs the command as a user does. With `fails`, it must end in one message and no more."""

    def run(*arguments, fails=False, cwd=None):
        command = [Path(sys.executable).with_name("scenemill"), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
        assert (result.returncode != 0) == fails, result.stderr
        noise = [line for line in result.stderr.splitlines() if not line.endswith(" ...")]
        assert len(noise) == fails, result.stderr
        return noise[0] if fails else result.stdout

    return run


SHORT_TRAINING = [
    "data.images_per_shard=50",
    "scenes.images_per_shard=50",
    "detector.steps=600",
    "detector.evaluation_images=16",
    "parser.steps=300",
    "parser.architecture.width=64",
    "reasoner.epochs=4",
    "reasoner.batch_size=64",
]


@pytest.fixture(scope="session")
def trained_run(scenemill, tmp_path_factory):
    """One short run of the whole pipeline on a small sample. Tests must not write to it."""
    root = tmp_path_factory.mktemp("whole pipeline")
    sample, recipe, folder = root / "sample", root / "recipe.toml", root / "run"
    scenemill("sample", sample, "--images", 200)
    data = ["--gqa", sample / "gqa", "--visual-genome", sample / "visual-genome"]
    scenemill("init", *data, "--preset", "demo", "--out", recipe)
    recipe.write_text(dump_recipe(load_recipe(recipe, SHORT_TRAINING)))
    printed = scenemill("run", recipe, "--out", folder)
    return SimpleNamespace(folder=folder, sample=sample, recipe=recipe, printed=printed)
