"""The `[parser]` section of a recipe."""

from pydantic import Field

from scenemill.parse.seq2graph.settings import Architecture
from scenemill.schema.settings import Settings


class ParserTraining(Settings):
    """The defaults are sized for GQA's 943k balanced training questions."""

    architecture: Architecture = Architecture()
    steps: int = Field(30_000, ge=1)
    batch_size: int = Field(256, ge=1)
    learning_rate: float = Field(2e-3, gt=0)
    weight_decay: float = Field(0.01, ge=0, le=1)
    swap_rate: float = Field(0.3, ge=0, le=1)
    word_dropout: float = Field(0.05, ge=0, lt=1)
    max_questions: int = Field(2_000_000, ge=1)
    validation_questions: int = Field(5000, ge=200)
    validate_steps: int = Field(1000, ge=1)
    seed: int = Field(0, ge=0)
