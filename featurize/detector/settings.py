"""The shape of a detector, and what is kept of its detections."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from scenemill.schema.image import Scaling
from scenemill.schema.scene import SceneKind
from scenemill.schema.settings import SPEED_ONLY, Settings

FPN_LEVELS = 5
MOST_CANDIDATES = 12_000  # anchors of one image that may become proposals
_HUGE = 10**9
_AnchorSize = Annotated[int, Field(ge=1, le=1 << 16)]


class Architecture(Settings):
    """A Faster R-CNN on a ResNet. The defaults are the published R101-C4."""

    layout: Literal["c4", "fpn"] = "c4"
    depth: Literal[10, 18, 34, 50, 101, 152] = 101
    # The stem's channels; all others scale with it. With under 16, oneDNN's backward pass of a
    # strided 1x1 convolution corrupts memory on several threads.
    width: int = Field(64, ge=16, le=256, multiple_of=8)
    shorter_side: int = Field(600, ge=32, le=4096)
    longer_side: int = Field(1000, ge=32, le=8192)
    anchor_sizes: tuple[_AnchorSize, ...] = Field(
        (32, 64, 128, 256, 512), min_length=1, max_length=32
    )
    pooled_size: int = Field(7, ge=1, le=32)  # a region's grid; c4 pools twice this, and halves it
    proposals: int = Field(300, ge=1, le=MOST_CANDIDATES)
    caffe: bool | None = None  # bottom-up's layers, as a detector that starts from it has

    @property
    def feature_size(self) -> int:
        """How many numbers a region's feature has."""
        if self.layout == "fpn":
            return 16 * self.width
        return (32 if self.depth >= 50 else 8) * self.width

    @property
    def scaling(self) -> Scaling:
        """The size at which it takes images."""
        return Scaling(self.shorter_side, self.longer_side)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.longer_side < self.shorter_side:
            raise ValueError("longer_side is less than shorter_side")
        if self.caffe and (self.layout != "c4" or self.depth < 50 or self.pooled_size % 2):
            raise ValueError("caffe takes c4, a depth of 50 or more and an even pooled_size")
        if self.layout == "fpn" and len(self.anchor_sizes) != FPN_LEVELS:
            raise ValueError(f"fpn takes {FPN_LEVELS} anchor_sizes, one for each level")
        return self


class BoxSelection(Settings):
    """Boxes that score above the threshold are kept, within limits. Equal limits fix the count."""

    min_boxes: int = Field(10, ge=1)
    max_boxes: int = Field(100, ge=1, le=_HUGE)
    score_threshold: float = Field(0.2, ge=0, le=1)
    nms_threshold: float = Field(0.3, gt=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.max_boxes < self.min_boxes:
            raise ValueError("max_boxes is less than min_boxes")
        return self


class SceneSettings(BoxSelection):
    """The recipe's [scenes]. Gold scenes keep every annotated box."""

    kind: SceneKind = "symbolic"
    precision: Literal["half", "float32"] = "half"  # 16 bits only where the device has them
    top_k: int | None = Field(None, ge=1, le=_HUGE)  # classes, and attributes, kept of a box
    keep_features: bool | None = None  # beside symbolic vectors; unset: for a ready detector
    parquet: bool = True
    images_per_shard: int = Field(1024, ge=1, le=_HUGE)
    batch_size: Annotated[int, SPEED_ONLY] = Field(16, ge=1)

    @model_validator(mode="after")
    def _check_top_k(self) -> Self:
        if self.top_k and self.kind != "symbolic":
            raise ValueError("top_k is only for symbolic scenes")
        return self
