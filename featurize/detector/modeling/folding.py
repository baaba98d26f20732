"""A frozen norm is a scale and a shift, so the convolution before it can apply it for nothing."""

import torch
from detectron2.layers import Conv2d, FrozenBatchNorm2d
from torch import Tensor, nn
from torch.nn import functional


class FoldingConv(Conv2d):
    """Scales its weights in each step, which is far less work than scaling its output."""

    def forward(self, maps: Tensor) -> Tensor:
        return functional.conv2d(maps, *folded(self), self.stride, self.padding)


def folded(conv: Conv2d) -> tuple[Tensor, Tensor]:
    """The weight and the bias that do the work of a convolution and its frozen norm."""
    if (norm := conv.norm) is None:
        return conv.weight, conv.bias
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return conv.weight * scale.view(-1, 1, 1, 1), norm.bias - norm.running_mean * scale


def freeze_norms[Model: nn.Module](model: Model) -> Model:
    """In place: each batch norm keeps its statistics and stops learning."""
    return FrozenBatchNorm2d.convert_frozen_batchnorm(model)


def fold_while_training[Model: nn.Module](model: Model) -> Model:
    """In place. The parameters, their names and their gradients stay as they were."""
    for conv in _before_frozen_norms(model):
        conv.__class__ = FoldingConv
    return model


@torch.no_grad()
def fold_norms[Model: nn.Module](model: Model) -> Model:
    """In place and for good: the model cannot be saved afterwards."""
    for conv in _before_frozen_norms(model):
        conv.weight, conv.bias = map(nn.Parameter, folded(conv))
        conv.norm, conv.__class__ = None, Conv2d
    return model


def _before_frozen_norms(model: nn.Module) -> list[Conv2d]:
    convs = (module for module in model.modules() if isinstance(module, Conv2d))
    return [conv for conv in convs if isinstance(conv.norm, FrozenBatchNorm2d)]
