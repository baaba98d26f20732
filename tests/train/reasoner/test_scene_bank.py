import numpy as np
import pytest
import torch

from scenemill.schema.scene import Scene
from scenemill.train.reasoner import scenes
from scenemill.train.reasoner.scenes import SceneBank, read_scenes
from tests.train.reasoner import toy

CPU = torch.device("cpu")


@pytest.mark.parametrize("rows", [[4, 0, 4, 2], [1], [5, 1]])
def test_resident_and_streamed_scenes_are_the_same(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(scenes, "_READ_AT_ONCE", 2)
    counts = (3, 1, 5, 0, 2, 7)
    store = toy.write_store(tmp_path, [toy.random_scene(str(n), n, n) for n in counts])
    used = np.array([0, 1, 2, 4, 5])
    resident, streamed = SceneBank(store, used, CPU, None), SceneBank(store, used, CPU, 0)
    assert resident.resident and not streamed.resident
    batch = resident.batch(np.array(rows))
    torch.testing.assert_close(batch, streamed.batch(np.array(rows)), rtol=0, atol=0)
    assert batch.present.sum(1).tolist() == [max(int(list(store)[row]), 1) for row in rows]


def test_boxes_become_shares_of_the_image(tmp_path):
    box, vector = np.array([[20, 10, 120, 35]]), np.ones((1, len(toy.LABELS)))
    store = toy.write_store(tmp_path, [Scene("a", 200, 100, box, np.array([0.9]), vector)])
    expected = [0.1, 0.1, 0.6, 0.35, 0.5, 0.25, 0.125, np.log(2), 0.9]
    assert read_scenes(store, ["a"], CPU).boxes[0, 0].tolist() == pytest.approx(expected)
