"""Settings of the vocabulary and of word vectors."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from scenemill.io.fields import PathField
from scenemill.schema.graph import GraphSource
from scenemill.schema.settings import Settings

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class VocabularySettings(Settings):
    """The recipe's [vocabulary]. Sizes are upper bounds, and include the two reserved slots."""

    classes: int = Field(1313, ge=3)
    attributes: int = Field(622, ge=3)
    relations: int = Field(312, ge=3)
    lemmatize: bool | None = None  # false keeps each label as it was written
    source: GraphSource | None = None  # GQA's graphs if there are any, else Visual Genome's
    published: PathField | None = None  # lists that fix the columns, whatever the sizes above
    ontology: PathField | None = None  # a folder to read, in place of mining the training questions


class WordVectorSettings(Settings):
    """Where concepts' first vectors come from. With no source they are pseudo-random."""

    glove: PathField | None = None  # a text file, or a zip of some
    spacy_model: str | None = None  # one with vectors, such as en_core_web_lg
    text_model: str | None = None  # a sentence encoder on the hub, if neither of those is named

    @property
    def source(self) -> Path | str | None:
        """The one that is used."""
        return self.glove or self.spacy_model or self.text_model or None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.glove and self.spacy_model:
            raise ValueError("name either glove or spacy_model, not both")
        return self
