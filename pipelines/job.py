"""What a stage is handed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from scenemill.pipelines.execution import Execution
from scenemill.recipe import Recipe
from scenemill.schema.image import ImageFile
from scenemill.store.dataset import Dataset
from scenemill.store.shards import SCRATCH


@dataclass(frozen=True)
class Job:
    """A stage's `run(job)` writes into `folder` and returns its figures; the caller seals it.

    `folder` may hold the shards and the scratch of an interrupted run of the same job.
    """

    recipe: Recipe
    folder: Path
    inputs: Mapping[str, Dataset]  # by stage name
    execution: Execution
    image_files: Mapping[str, ImageFile]  # by id; outputs hold no paths, so that they can move
    image_checksums: Mapping[str, str]  # by id

    @property
    def scratch(self) -> Path:
        """For checkpoints and partial results. It goes when the stage is finished."""
        return self.folder / SCRATCH
