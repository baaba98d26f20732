import json

import pytest

from scenemill.sources.sample.dataset import write_sample
from scenemill.sources.sample.settings import SampleSettings


@pytest.fixture(scope="package")
def sample_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder, SampleSettings(images=600), workers=1)
    return folder


@pytest.fixture(scope="package")
def load(sample_folder):
    return lambda name: json.loads((sample_folder / name).read_text())
