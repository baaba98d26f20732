"""The raw files that a recipe names."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from scenemill.io.fields import PathField
from scenemill.schema.image import IdScheme
from scenemill.schema.settings import Settings


class VisualGenomeFiles(Settings):
    """Any of Visual Genome's files; `images` are folders or zips."""

    images: tuple[PathField, ...] = ()
    image_data: PathField | None = None
    objects: PathField | None = None
    attributes: PathField | None = None
    relationships: PathField | None = None
    scene_graphs: PathField | None = None
    object_aliases: PathField | None = None
    relation_aliases: PathField | None = None


class GqaFiles(Settings):
    """Any of GQA's files. Each split is a list of question files."""

    images: tuple[PathField, ...] = ()
    train: tuple[PathField, ...] = ()
    val: tuple[PathField, ...] = ()
    testdev: tuple[PathField, ...] = ()
    test: tuple[PathField, ...] = ()
    train_graphs: PathField | None = None
    val_graphs: PathField | None = None


class CocoFiles(Settings):
    """A data set in COCO's format. The images of `val` are held out."""

    images: tuple[PathField, ...] = ()
    train: tuple[PathField, ...] = ()
    val: tuple[PathField, ...] = ()
    ids: IdScheme = "stem"


class DataSettings(Settings):
    """Visual Genome, GQA or both; or a data set in COCO's format."""

    visual_genome: VisualGenomeFiles | None = None
    gqa: GqaFiles | None = None
    coco: CocoFiles | None = None
    features: PathField | None = None  # ready-made region features, in place of a detector
    held_out: PathField | None = None  # more image ids to keep out of training, one a line
    images_per_shard: int = Field(1024, ge=1)  # of the graphs and questions
    max_reject_share: float = Field(0.1, ge=0, le=1)

    @property
    def image_sources(self) -> list[Path]:
        """GQA's first: where both have an image, its questions were asked of GQA's copy."""
        return [path for files in self.data_sets for path in files.images]

    @property
    def data_sets(self) -> list[GqaFiles | VisualGenomeFiles | CocoFiles]:
        """Those that are named."""
        return [files for files in (self.gqa, self.visual_genome, self.coco) if files]

    @property
    def id_scheme(self) -> IdScheme:
        """How the images get their ids."""
        return self.coco.ids if self.coco else "stem"

    @model_validator(mode="after")
    def _coco_alone(self) -> Self:
        # Numbered files of two data sets would be taken for the same pictures.
        if self.coco and (self.gqa or self.visual_genome):
            raise ValueError("coco cannot be joined with gqa or visual_genome")
        return self
