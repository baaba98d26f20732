"""The recipe's [detector]."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from scenemill.featurize.detector.settings import Architecture
from scenemill.featurize.ready.settings import ReadyDetector
from scenemill.io.fields import PathField
from scenemill.schema.settings import SPEED_ONLY, Settings


class DetectorTraining(Settings):
    """The defaults are the published training."""

    ready: ReadyDetector | None = None  # in place of the training, and of all below
    architecture: Architecture = Architecture()
    pretrained: str = "timm/resnet101.tv_in1k"  # on the Hugging Face hub; "" for random weights
    pretrained_file: PathField | None = (
        None  # a ResNet in safetensors, used in place of `pretrained`
    )
    # A detector to fine-tune, in place of `pretrained`: a folder, or bottom-up or a file of it.
    start_from: Literal["bottom-up"] | PathField | None = None
    start_vocabulary: PathField | None = None  # bottom-up's lists, which name its rows
    steps: int = Field(90_000, ge=1, le=10**9)
    batch_size: int = Field(16, ge=1, le=10**6)
    optimizer: Literal["sgd", "adamw"] = "sgd"
    learning_rate: float = Field(0.02, gt=0)
    weight_decay: float = Field(1e-4, ge=0)
    warmup_steps: int = Field(1000, ge=0)
    regions_per_image: int = Field(
        512, ge=4, le=10**6
    )  # sampled to train the box and attribute heads
    foreground_share: float = Field(0.25, ge=0.25, le=1)  # of those regions, at most
    attribute_weight: float = Field(0.2, ge=0)
    rare_class_share: float = Field(0, ge=0, le=1)  # images of rarer classes are repeated
    precision: Literal["half", "float32"] | None = None  # unset: half on a GPU, float32 on a CPU
    flip: bool = True
    seed: int = Field(0, ge=0, lt=1 << 64)
    evaluation_images: int = Field(5000, ge=0, le=10**9)
    loader_workers: Annotated[int, SPEED_ONLY] = Field(4, ge=0, le=1024)  # threads that decode

    @model_validator(mode="after")
    def _one_start(self) -> Self:
        if self.start_from and (self.ready or self.pretrained_file):
            raise ValueError("start_from takes the place of ready and of pretrained_file")
        if (self.start_vocabulary or self.architecture.caffe) and not self.start_from:
            raise ValueError("start_vocabulary and architecture.caffe need start_from")
        return self
