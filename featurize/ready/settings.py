"""Which ready detector to use, and what it is made of."""

from typing import Literal, Self, get_args

from pydantic import model_validator

from scenemill.io.fields import PathField
from scenemill.schema.settings import Settings

ReadyName = Literal["zero-shot", "bottom-up"]
READY_NAMES: tuple[str, ...] = get_args(ReadyName)

BOX_MODEL = "facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
LABEL_MODEL = "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
BOTTOM_UP_MODEL = "unc-nlp/frcnn-vg-finetuned"


class ReadyDetector(Settings):
    """The recipe's [detector.ready]. A model is `NAME[@REVISION]` on the hub, or a folder."""

    name: ReadyName = "zero-shot"
    box_model: str | None = None  # zero-shot's object detector
    label_model: str | None = None  # zero-shot's image-text model
    weights: PathField | None = None  # bottom-up's file, in place of the hub's

    @model_validator(mode="after")
    def _of_this_detector(self) -> Self:
        if self.name != "zero-shot" and (self.box_model or self.label_model):
            raise ValueError("only zero-shot has a box model and a label model")
        if self.name != "bottom-up" and self.weights:
            raise ValueError("only bottom-up takes a file of weights")
        return self
