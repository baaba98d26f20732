import pytest
import torch
from detectron2.layers import FrozenBatchNorm2d

from scenemill.featurize.detector.folder import SETTINGS, TRAINED_IMAGES
from scenemill.featurize.detector.modeling.folding import freeze_norms
from scenemill.featurize.detector.modeling.rcnn import Detector
from scenemill.featurize.detector.modeling.resnet import build_resnet
from scenemill.featurize.detector.modeling.weights import save_detector
from scenemill.featurize.detector.settings import Architecture
from scenemill.io.files import write_json
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary


def labels(*names):
    return Labels(names, {name: i for i, name in enumerate(names)}, (1,) * len(names), {})


@pytest.fixture
def vocabulary():
    """NULL is neither first nor last, so that nothing can assume its place."""
    classes = labels("cat", UNKNOWN, NULL, "dog", "hat")
    return Vocabulary(classes, labels(UNKNOWN, NULL, "red", "blue"), labels(NULL, UNKNOWN))


@pytest.fixture(params=["c4", "fpn"])
def detector(request, vocabulary):
    """Untrained, with weights large enough that its outputs vary."""
    torch.manual_seed(0)
    architecture = Architecture(
        layout=request.param,
        depth=10,
        width=16,
        shorter_side=60,
        longer_side=100,
        anchor_sizes=(12, 16, 24, 32, 48),
        pooled_size=2,
        proposals=20,
    )
    detector = Detector(architecture, vocabulary, freeze_norms(build_resnet(architecture))).eval()
    for norm in detector.modules():
        if isinstance(norm, FrozenBatchNorm2d):
            for tensor in (norm.weight, norm.running_var):
                tensor.uniform_(0.8, 1.2)
            for tensor in (norm.bias, norm.running_mean):
                tensor.normal_(0, 0.1)
    for layer in (detector.classifier, detector.regressor, *detector.attribute_head.children()):
        torch.nn.init.normal_(layer.weight, std=0.2)
    return detector


@pytest.fixture
def folder(detector, tmp_path):
    folder = tmp_path / "detector"
    save_detector(detector, folder)
    write_json(folder / SETTINGS, {"architecture": detector.architecture.model_dump()})
    write_json(folder / TRAINED_IMAGES, ["1", "2"])
    return folder
