"""SigLIP's image tower as a feature map, from which any number of boxes are pooled.

The tower sees 3 x 3 overlapping tiles at its own resolution. That names boxes about as well as a
crop for each of them does, and costs the same however many there are.
"""

import torch
from torch import Tensor
from torch.nn import functional
from transformers import SiglipVisionModel

from scenemill.featurize.ready.zero_shot.pretrained import Normalizer, load_pretrained
from scenemill.featurize.ready.zero_shot.spec import HubModel

TILES = 3  # along each side
_OVERLAP = 2 / 7  # of a tile, with its neighbour
_MARGIN = 0.2  # of a box, on each side, which counts for less than its centre


class ImageEncoder:
    """Takes square images of `side` pixels. Its maps have `cells` along each side."""

    def __init__(self, model: HubModel, device: torch.device, dtype: torch.dtype) -> None:
        self.tower = load_pretrained(SiglipVisionModel, model, dtype).to(device)
        self.normalize, self.dtype = Normalizer(model, device), dtype
        self.patch = self.tower.config.patch_size
        self.tile = self.tower.config.image_size // self.patch  # in cells, as are the next two
        self.stride = round(self.tile * (1 - _OVERLAP))
        self.cells = self.tile + (TILES - 1) * self.stride
        self.side = self.cells * self.patch
        # Where tiles overlap, each fades out towards its edge.
        places = torch.arange(self.tile, device=device)
        ramp = torch.minimum(places + 1, self.tile - places).clamp(max=self.tile - self.stride)
        self._fade = (ramp[:, None] * ramp)[..., None].float()
        self._total = self._stitch(self._fade.expand(1, TILES, TILES, -1, -1, -1))

    def feature_map(self, pixels: Tensor) -> Tensor:
        """(N, side, side, 3) uint8 -> (N, cells, cells, D) float32."""
        size, step = self.tile * self.patch, self.stride * self.patch
        tiles = self.normalize(pixels).to(self.dtype).unfold(2, size, step).unfold(3, size, step)
        tokens = self.tower.embeddings(tiles.permute(0, 2, 3, 1, 4, 5).flatten(0, 2))
        tokens = self.tower.post_layernorm(self.tower.encoder(tokens).last_hidden_state)
        grids = tokens.reshape(len(pixels), TILES, TILES, self.tile, self.tile, -1)
        return self._stitch(grids * self._fade) / self._total

    def embed(self, tokens: Tensor) -> Tensor:
        """Cells, or means of cells (..., D) -> unit vectors (..., D) that texts compare with.

        This is the tower's pooling head on one token, whose attention is then 1.
        """
        head, size = self.tower.head, tokens.shape[-1]
        weight, bias = head.attention.in_proj_weight[-size:], head.attention.in_proj_bias[-size:]
        values = head.attention.out_proj(functional.linear(tokens.to(self.dtype), weight, bias))
        return functional.normalize((values + head.mlp(head.layernorm(values))).float(), dim=-1)

    def _stitch(self, grids: Tensor) -> Tensor:
        total = grids.new_zeros(len(grids), self.cells, self.cells, grids.shape[-1])
        spans = [slice(n * self.stride, n * self.stride + self.tile) for n in range(TILES)]
        for row, down in enumerate(spans):
            for column, across in enumerate(spans):
                total[:, down, across] += grids[:, row, column]
        return total


def pool_boxes(maps: Tensor, boxes: Tensor) -> Tensor:
    """The mean of each box's cells, with more weight on its centre.

    Maps (N, G, G, D) and boxes (N, R, 4), as shares of the image's sides -> (N, R, D).
    """
    margins = _MARGIN * (boxes[..., 2:] - boxes[..., :2])
    centres = boxes + torch.cat([margins, -margins], -1)
    cells = maps.shape[1]
    return (_coverage(boxes, cells) + _coverage(centres, cells)) / 2 @ maps.flatten(1, 2)


def _coverage(boxes: Tensor, cells: int) -> Tensor:
    """(N, R, cells * cells): the share of each box that lies in each cell."""
    edges = torch.arange(cells, device=boxes.device)
    starts = (boxes[..., :2, None] * cells).clamp(max=cells - 0.01)
    ends = (boxes[..., 2:, None] * cells).maximum(starts + 0.01)  # an empty box gets its cell
    shares = (ends.minimum(edges + 1) - starts.maximum(edges)).clamp(min=0) / (ends - starts)
    return (shares[..., 1, :, None] * shares[..., 0, None, :]).flatten(-2)
