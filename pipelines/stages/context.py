"""What a stage is handed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType

from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import ShardedJob
from scenemill.recipe import Recipe
from scenemill.schema.image import ImageFile
from scenemill.store.dataset import Dataset, Figures
from scenemill.store.shards import SCRATCH


@dataclass(frozen=True)
class StageContext:
    """The argument of a stage's functions. They write into `folder`, and the scheduler seals it.

    A data stage's module has `split` and `finish`, which make its `ShardedJob`. Others have `run`.

    `folder` may hold the shards and the scratch of an interrupted run of the same job.
    """

    recipe: Recipe
    folder: Path
    inputs: Mapping[str, Dataset]  # by stage name
    execution: Execution
    image_files: Mapping[str, ImageFile]  # by id; outputs hold no paths, so that they can move
    image_checksums: Mapping[str, str]  # by id
    skipped_files: Mapping[str, int] = field(default_factory=dict)  # beside the images, by reason
    run_name: str = ""  # heads the report, and is no part of any fingerprint

    @property
    def scratch(self) -> Path:
        """For checkpoints and partial results. It goes when the stage is finished."""
        return self.folder / SCRATCH


def build_stage(module: ModuleType, context: StageContext) -> Figures:
    """Runs a stage's module."""
    if hasattr(module, "run"):
        return module.run(context)
    job = ShardedJob(partial(module.split, context), partial(module.finish, context))
    return job.build(context.execution)
