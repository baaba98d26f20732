import pytest

from scenemill.sources.features import source

from . import files


@pytest.fixture
def lists(tmp_path):
    return files.write_lists(tmp_path / "lists")


@pytest.fixture
def small_parts(monkeypatch):
    """About two images to a shard."""
    monkeypatch.setattr(source, "PART_BYTES", 400)
