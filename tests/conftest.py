import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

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
