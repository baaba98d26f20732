"""Extraction and a training step on a pretend GPU.

Its tensors hold real values, but claim to be on the meta device and keep a GPU's rules: they
do not mix with the host's, and NumPy cannot read them.
"""

import contextlib

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from scenemill.featurize.detector.images import Images
from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.ops import nms
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import open_detector
from scenemill.schema.image import ImageFile
from scenemill.train.detector import losses
from scenemill.train.detector.examples import Targets
from scenemill.train.detector.settings import DetectorTraining

HOST, GPU = torch.device("cpu"), torch.device("meta")
PIXELS = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)


class OnGpu(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        with torch.inference_mode(False):
            self = cls._make_wrapper_subclass(
                cls, held.shape, dtype=held.dtype, device=GPU, **layout
            )
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise AssertionError("used outside PretendGpu")

    def tolist(self):
        return self.cpu().tolist()


class PretendGpu(TorchDispatchMode):
    def __torch_dispatch__(self, function, _, arguments=(), options=None):
        leaves = tree_leaves((arguments, options))
        tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
        places = {isinstance(each, OnGpu) for each in tensors if each.dim() or each.is_meta}
        copies = function is torch.ops.aten.copy_.default
        assert copies or len(places) < 2, f"{function} mixes devices"
        named = [each == GPU for each in leaves if isinstance(each, torch.device)]
        on_gpu = named[0] if named else True in places
        arguments, options = tree_map(_on_host, (arguments, options or {}))
        result = function(*arguments, **options)
        if function._schema.is_mutable:
            return tensors[0]
        return tree_map_only(torch.Tensor, OnGpu, result) if on_gpu else result


def _on_host(value):
    if isinstance(value, torch.device):
        return HOST
    return value.held if isinstance(value, OnGpu) else value


@pytest.fixture(autouse=True)
def _known_device(monkeypatch):
    sizes = nms._OVERLAPS_AT_ONCE
    monkeypatch.setitem(sizes, GPU.type, sizes["cuda"])
    monkeypatch.setattr(losses, "_mixed_precision", lambda *_: contextlib.nullcontext())


def test_the_pretence_catches_what_a_gpu_would():
    with PretendGpu():
        ones = torch.ones(2, device=GPU)
        assert (ones + torch.tensor(1)).tolist() == [2, 2]
        with pytest.raises(AssertionError, match="mixes devices"):
            ones + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError)):
            ones.numpy()


@pytest.mark.parametrize("given", [None, {"a": np.array([[5, 5, 60, 50]])}])
def test_extraction_gives_the_hosts_scenes(given, folder, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    files, settings = [ImageFile("a", str(tmp_path / "a.png"))], SceneSettings(precision="float32")
    (expected,) = Extractor(open_detector(folder), settings, HOST).scenes(files, given)
    with PretendGpu():
        (scene,) = Extractor(open_detector(folder), settings, GPU).scenes(files, given)
    np.testing.assert_allclose(scene.boxes, expected.boxes, atol=0.01)
    np.testing.assert_allclose(scene.vectors, expected.vectors, atol=1e-3)


def test_a_training_step_gives_the_hosts_gradients(detector):
    attributes = torch.tensor([[[2, -1]]])
    targets = Targets(torch.tensor([[[5.0, 5, 60, 50]]]), torch.tensor([[3]]), attributes)
    settings, images = DetectorTraining(regions_per_image=8), Images.stack([PIXELS])

    def gradient(device):
        torch.manual_seed(0)
        detector.place(device).zero_grad()
        found = losses.detector_losses(detector, images.to(device), targets.to(device), settings)
        sum(found.values()).backward()
        return detector.trunk.stem.conv1.weight.grad.cpu()

    expected = gradient(HOST)
    with PretendGpu():
        found = gradient(GPU)
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
