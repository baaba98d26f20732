"""The `[parser]` section of a recipe."""

from typing import NamedTuple, Self

from pydantic import Field, model_validator

from scenemill.featurize.vocabulary.settings import WordVectorSettings
from scenemill.io.fields import PathField
from scenemill.parse.seq2graph.settings import Architecture
from scenemill.schema.settings import Settings

WORD_VECTOR_SIZE = 300

_FEWEST_STEPS = 500
_MOST_PASSES = 20  # besides those steps


class Size(NamedTuple):
    """The settings that follow from the number of training questions."""

    architecture: Architecture
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    swap_rate: float
    word_dropout: float
    validate_steps: int


_NARROW = Architecture(width=96, encoder_layers=1, dropout=0.15)
_SIZES = {  # by the fewest questions that each is for
    0: Size(_NARROW, 5000, 32, 8e-3, 0.1, 0.6, 0.1, 5000),
    20_000: Size(Architecture(width=192), 10_000, 128, 4e-3, 0.05, 0.4, 0.1, 1000),
    200_000: Size(Architecture(), 30_000, 256, 2e-3, 0.01, 0.3, 0.05, 1000),
}


class ParserTraining(Settings):
    """The first eight are sized to the data unless they are set."""

    architecture: Architecture | None = None
    steps: int | None = Field(None, ge=1)
    batch_size: int | None = Field(None, ge=1)
    learning_rate: float | None = Field(None, gt=0)
    weight_decay: float | None = Field(None, ge=0, le=1)
    swap_rate: float | None = Field(None, ge=0, le=1)
    word_dropout: float | None = Field(None, ge=0, lt=1)
    validate_steps: int | None = Field(None, ge=1)
    word_vectors: WordVectorSettings | None = None
    pretrained: str | None = Field(None, min_length=1)  # a model on the Hugging Face hub
    pretrained_folder: PathField | None = None
    pretrained_layers: int = Field(2, ge=1)
    pretrained_learning_rate: float = Field(1e-4, ge=0)
    max_questions: int = Field(2_000_000, ge=1)
    validation_questions: int = Field(5000, ge=200)
    seed: int = Field(0, ge=0, lt=2**63)

    @model_validator(mode="after")
    def _one_encoder(self) -> Self:
        if self.pretrained and self.pretrained_folder:
            raise ValueError("name either pretrained or pretrained_folder, not both")
        return self

    def size(self, questions: int) -> Size:
        """What is set, and for the rest what suits so many distinct questions."""
        size = _SIZES[max(fewest for fewest in _SIZES if fewest <= questions)]
        enough = _FEWEST_STEPS + _MOST_PASSES * questions // (self.batch_size or size.batch_size)
        size = size._replace(steps=min(size.steps, enough))
        given = {name: getattr(self, name) for name in Size._fields}
        return size._replace(**{name: value for name, value in given.items() if value is not None})
