"""The settings of a reasoner and its training."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from scenemill.featurize.vocabulary.settings import WordVectorSettings
from scenemill.schema.settings import SPEED_ONLY, Settings


class ReasonerSettings(Settings):
    """The defaults are those of the CCO paper. docs/reasoner.md explains each. Unset is off."""

    model: Literal["cco", "fol"] = "cco"
    concepts: Literal["normalised", "unnormalised", "unscaled", "calibrated"] = "calibrated"
    merges: Literal["averaged", "calibrated"] = "calibrated"
    weigh_last_step: bool | None = None  # this and the next refine CCO's calibrated merges
    learn_weight_scale: bool | None = None
    top_down: bool = False  # ∇-FOL's calibration
    # With "scene", CCO has `SceneEvidence` too. "auto" is true where the scenes have labels.
    tie_to_labels: bool | Literal["scene", "auto"] = False
    word_vectors: WordVectorSettings = WordVectorSettings()
    embedding_size: int = Field(default=300, ge=4, le=4096)
    hidden_size: int = Field(default=300, ge=4, le=4096)
    pair_size: int = Field(default=300, ge=4, le=4096)

    train_on_val: bool | None = None  # unless val is the scored split
    curriculum_epochs: int | None = Field(default=None, ge=0)  # for each of its stages
    calibration_epochs: int | None = Field(default=None, ge=0)  # of `top_down` alone, at the end
    pretraining_epochs: int = Field(default=0, ge=0)  # on all questions, unbalanced ones too
    epochs: int = Field(default=30, ge=1)
    batch_size: int = Field(default=256, ge=1)
    learning_rate: float = Field(default=5e-4, gt=0)
    scalar_rate_factor: float = Field(default=1, gt=0)  # for gates, magnitudes and biases
    warmup_steps: int = Field(default=2000, ge=0)
    patience: int = Field(default=5, ge=1)  # epochs without a better validation accuracy
    least_val_questions: int = Field(default=200, ge=1)  # with fewer, a part of train is used
    seed: int = Field(default=0, ge=0)
    resident_gigabytes: Annotated[float | None, SPEED_ONLY] = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _of_this_model(self) -> Self:
        if self.model == "cco" and self.top_down:
            raise ValueError('top_down needs model = "fol"')
        if self.model == "fol" and self.merges == "averaged":
            raise ValueError('averaged merges need model = "cco"')
        return self
