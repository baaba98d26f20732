import json

import pytest

from scenemill.parse.seq2graph.folder import WEIGHTS
from scenemill.train.parser import job
from scenemill.train.parser.files import train_on_files
from scenemill.train.parser.settings import ParserTraining


@pytest.fixture
def train(tmp_path):
    semantic = [
        {"operation": "select", "argument": "dog (1)", "dependencies": []},
        {"operation": "exist", "argument": "?", "dependencies": [0]},
    ]
    question = {"imageId": "1", "question": "Is there a dog?", "semantic": semantic}
    (tmp_path / "q.json").write_text(json.dumps({"1": question}))

    def run(name, seed):
        settings = ParserTraining(architecture={"width": 8}, steps=2, seed=seed)
        train_on_files([tmp_path / "q.json"], None, settings, tmp_path / name)
        files = [path for path in (tmp_path / name).rglob("*") if path.is_file()]
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in files}

    return run


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("seed", [0, 1])
def test_an_interrupted_training_goes_on_only_with_the_same_inputs(train, monkeypatch, seed):
    expected = train("whole", seed)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(job, "train_writer", interrupt)
        train("resumed", 0)
    if seed == 0:
        monkeypatch.setattr(job, "initial_parser", None)
    assert train("resumed", seed) == expected
    assert sum(path.name == WEIGHTS for path in expected) == 2


def test_training_again_replaces_a_parser(train):
    train("again", 0)
    assert train("again", 1) == train("once", 1)
