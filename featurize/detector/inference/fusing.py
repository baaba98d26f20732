"""Inference on an x86 CPU through oneDNN's fused convolutions, as torch's own compiler does it.

A ReLU or a residual is applied before the output leaves the registers. Left alone, torch would
also choose a convolution's library by the number of threads, and each library rounds differently.
"""

import torch
from detectron2.layers import Conv2d
from detectron2.modeling.backbone.resnet import BasicBlock, BottleneckBlock
from torch import Tensor, nn


class _FusedConv(nn.Conv2d):
    def forward(self, maps: Tensor, relu: bool = False, residual: Tensor | None = None) -> Tensor:
        layer = (self.weight, self.bias, self.padding, self.stride, self.dilation, self.groups)
        activation = "relu" if relu or getattr(self, "activation", None) else "none"
        if residual is None:
            return torch.ops.mkldnn._convolution_pointwise(maps, *layer, activation, [], "")
        return torch.ops.mkldnn._convolution_pointwise_.binary(
            residual, maps, *layer, "add", 1.0, activation, [], ""
        )


class _FusedBasic(BasicBlock):
    def forward(self, maps: Tensor) -> Tensor:
        hidden = self.conv1(maps, relu=True)
        return self.conv2(hidden, True, self.shortcut(maps) if self.shortcut else maps)


class _FusedBottleneck(BottleneckBlock):
    def forward(self, maps: Tensor) -> Tensor:
        hidden = self.conv2(self.conv1(maps, relu=True), relu=True)
        return self.conv3(hidden, True, self.shortcut(maps) if self.shortcut else maps)


_FUSED = {
    nn.Conv2d: _FusedConv,
    Conv2d: _FusedConv,
    BasicBlock: _FusedBasic,
    BottleneckBlock: _FusedBottleneck,
}


def fuse_convolutions(model: nn.Module) -> None:
    """In place, on a CPU model with folded norms. A block then overwrites its input."""
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (on_x86 and torch.backends.mkldnn.is_available()):
        return
    for module in model.modules():
        if (fused := _FUSED.get(type(module))) and _is_plain(module):
            module.__class__ = fused


def _is_plain(module: nn.Module) -> bool:
    """The fused operator would pass over a norm, and knows only zero padding and ReLU here."""
    return all(
        type(conv) in _FUSED
        and getattr(conv, "norm", None) is None
        and isinstance(getattr(conv, "activation", None), nn.ReLU | None)
        and conv.padding_mode == "zeros"
        and not isinstance(conv.padding, str)
        for conv in module.modules()
        if isinstance(conv, nn.Conv2d)
    )
