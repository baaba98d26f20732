import pytest
import torch
import torchvision
from safetensors.torch import save_file

from scenemill.featurize.detector.modeling.backbone import pretrained_trunk
from scenemill.featurize.detector.settings import Architecture
from scenemill.schema.errors import InputError


def saved_resnet(depth, path):
    torch.manual_seed(0)
    model = torchvision.models.get_model(f"resnet{depth}")
    for name, tensor in model.state_dict().items():  # or two norms could swap unseen
        if tensor.dim() == 1:
            tensor.uniform_(*((0.5, 1) if name.endswith(("weight", "var")) else (-0.1, 0.1)))
    save_file(model.state_dict(), path)
    return model.eval()


@pytest.mark.parametrize("depth", [18, 101])
@torch.no_grad()
def test_torchvision_weights_give_equal_outputs(depth, tmp_path):
    theirs = saved_resnet(depth, tmp_path / "w")
    ours = pretrained_trunk(Architecture(depth=depth), tmp_path / "w")
    pixels = torch.randn(1, 3, 64, 96)
    expected = torch.nn.Sequential(*list(theirs.children())[:-2])(pixels)
    torch.testing.assert_close(ours(pixels)["res5"], expected, rtol=0, atol=1e-4 * expected.max())
    learning = {name.split(".")[0] for name, p in ours.named_parameters() if p.requires_grad}
    assert learning == {"res3", "res4", "res5"}


@pytest.mark.parametrize(
    ("shape", "misfit"),
    [
        ({"depth": 10}, "there is no place for its res2.1"),
        ({"depth": 34}, "it lacks res2.2.conv1.weight"),
        ({"depth": 18, "width": 32}, r"stem.conv1.weight has the shape \[64, 3, 7, 7\], not \[32,"),
    ],
)
def test_weights_of_another_resnet_are_refused(shape, misfit, tmp_path):
    saved_resnet(18, tmp_path / "w")
    with pytest.raises(InputError, match=f"w: not ImageNet weights for .*: {misfit}"):
        pretrained_trunk(Architecture(**shape), tmp_path / "w")


def test_a_pickle_is_refused(tmp_path):
    torch.save({"conv1.weight": torch.zeros(1)}, tmp_path / "w.pth")
    with pytest.raises(InputError, match=r"w\.pth: not readable as safetensors"):
        pretrained_trunk(Architecture(), tmp_path / "w.pth")
