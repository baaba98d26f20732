import pytest
from small_detector import make_detector


@pytest.fixture
def detector(tmp_path):
    return make_detector(tmp_path / "detector")
