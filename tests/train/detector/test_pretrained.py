import huggingface_hub
import pytest

from scenemill.schema.errors import InputError
from scenemill.train.detector.pretrained import fetch_weights
from scenemill.train.detector.settings import DetectorTraining


def test_a_file_wins_over_the_hub_and_a_failure_says_what_to_do(tmp_path, monkeypatch):
    def download(name, file):
        if name != "lab/resnet":
            raise FileNotFoundError
        return str(tmp_path / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert fetch_weights(DetectorTraining(pretrained="lab/resnet")).name == "model.safetensors"
    assert fetch_weights(DetectorTraining(pretrained_file=tmp_path)) == tmp_path
    assert fetch_weights(DetectorTraining(pretrained="")) is None
    with pytest.raises(InputError, match=r"could not get lab/typo/.*detector\.pretrained_file"):
        fetch_weights(DetectorTraining(pretrained="lab/typo"))
