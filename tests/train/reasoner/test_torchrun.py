"""Two processes under torchrun, on loopback. They run this file as their script."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from scenemill.store.scenes import SceneStore
from scenemill.train import distributed
from scenemill.train.reasoner.training import train_reasoner
from tests.train.reasoner import toy


def train(folder, name):
    """Every batch is of even size, so that the mean of the two halves is the mean of the whole."""
    settings = toy.small_settings(pretraining_epochs=1, epochs=3, batch_size=8)
    data = toy.examples(48, 5), toy.examples(19, 5)
    store, scratch = SceneStore(folder / "scenes"), folder / name / "state"
    _, history = train_reasoner(toy.TABLE, *data, store, settings, scratch)
    return [history.losses[-1][1], *(score for _, score in history.scores)]


def test_two_processes_train_the_reasoner_that_one_does(tmp_path):
    toy.write_store(tmp_path / "scenes", [toy.random_scene(str(n), n + 2, n) for n in range(5)])
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    root = str(Path(__file__).parents[3])
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": root}
    command = [sys.executable, *launch, *meeting, __file__, tmp_path]
    subprocess.run(command, env=environment, check=True, timeout=200)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first == second == pytest.approx(train(tmp_path, "alone"), rel=1e-3)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / f"{distributed.rank()}.json").write_text(json.dumps(train(folder, "together")))
