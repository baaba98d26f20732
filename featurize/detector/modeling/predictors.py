"""What is predicted from a region's feature: its class, a box for each class, its attributes."""

import torch
from detectron2.modeling.box_regression import Box2BoxTransform
from torch import Tensor, nn
from torch.nn import functional

from scenemill.featurize.detector.ops.boxes import decode


class BoxRegressor(nn.Module):
    """A linear layer for each class, of which only those asked for are computed."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(classes, 4 * features) * 0.001)
        self.bias = nn.Parameter(torch.zeros(classes, 4))
        self.transform = Box2BoxTransform(weights=(10.0, 10.0, 5.0, 5.0))

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        """Deltas of each region for its own class: (..., D) and (...) -> (..., 4)."""
        weight, bias = self._layers(classes)
        return (weight * features[..., None, :]).sum(-1) + bias

    def refine(self, features: Tensor, regions: Tensor, classes: Tensor, sizes: Tensor) -> Tensor:
        """Each region's box as its own class: (N, R, D), (N, R, 4), (N, R) -> (N, R, 4)."""
        return decode(self.transform, self(features, classes), regions, sizes)

    def refine_all(
        self, features: Tensor, regions: Tensor, classes: Tensor, sizes: Tensor
    ) -> Tensor:
        """Each region's box as each of its image's M classes (N, M) -> (N, M, R, 4)."""
        weight, bias = self._layers(classes)
        deltas = torch.einsum("nrd,nmkd->nmrk", features, weight) + bias[:, :, None]
        return decode(self.transform, deltas, regions[:, None], sizes)

    def _layers(self, classes: Tensor) -> tuple[Tensor, Tensor]:
        # Unlike indexing, `embedding` adds up its gradients in a fixed order.
        weight = functional.embedding(classes, self.weight).unflatten(-1, (4, -1))
        return weight, functional.embedding(classes, self.bias)


class AttributeHead(nn.Module):
    """Joins a region's feature with an embedding of its class."""

    def __init__(self, features: int, classes: int, attributes: int, embedding: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(classes, embedding)
        self.hidden = nn.Linear(features + embedding, 2 * embedding)
        self.output = nn.Linear(2 * embedding, attributes)
        for layer in (self.embedding, self.output):
            nn.init.normal_(layer.weight, std=0.01)
        nn.init.zeros_(self.output.bias)

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        """(..., D) and (...) -> logits (..., attributes)."""
        joined = torch.cat([features, self.embedding(classes)], -1)
        return self.output(self.hidden(joined).relu())
