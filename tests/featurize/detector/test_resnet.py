import pytest
import torch
import torchvision
from safetensors.torch import save_file

from scenemill.featurize.detector.resnet import pretrained_resnet
from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.errors import InputError


def saved_resnet(depth, path):
    torch.manual_seed(0)
    model = torchvision.models.get_model(f"resnet{depth}")
    with torch.no_grad():
        model(torch.randn(2, 3, 64, 64))  # moves the norms' statistics
    save_file(model.state_dict(), path)
    return model.eval()


@pytest.mark.parametrize("depth", [18, 50])
@torch.no_grad()
def test_torchvision_weights_give_equal_outputs(depth, tmp_path):
    theirs = saved_resnet(depth, tmp_path / "w")
    ours = pretrained_resnet(Architecture(depth=depth), tmp_path / "w")
    pixels = torch.randn(1, 3, 64, 96)
    expected = torch.nn.Sequential(*list(theirs.children())[:-2])(pixels)
    torch.testing.assert_close(ours(pixels)["res5"], expected, rtol=1e-3, atol=1e-3)
    learning = {name.split(".")[0] for name, p in ours.named_parameters() if p.requires_grad}
    assert learning == {"res3", "res4", "res5"}


@pytest.mark.parametrize("shape", [{"depth": 10}, {"depth": 34}, {"depth": 18, "width": 32}])
def test_weights_of_another_resnet_are_refused(shape, tmp_path):
    saved_resnet(18, tmp_path / "w")
    with pytest.raises(InputError, match=f"not the weights of a ResNet-{shape['depth']}"):
        pretrained_resnet(Architecture(**shape), tmp_path / "w")


def test_a_pickle_is_refused(tmp_path):
    torch.save({"conv1.weight": torch.zeros(1)}, tmp_path / "w.pth")
    with pytest.raises(InputError, match=r"w\.pth: not readable as safetensors"):
        pretrained_resnet(Architecture(), tmp_path / "w.pth")
