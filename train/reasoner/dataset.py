"""The shards as a torch `Dataset`, for models of your own."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch.utils import data

from scenemill.io.paths import as_path
from scenemill.schema.errors import InputError
from scenemill.schema.question import Split
from scenemill.schema.scene import Scene
from scenemill.store.dataset import Dataset
from scenemill.store.examples import Programs, offsets_of, read_examples
from scenemill.store.scenes import SceneStore
from scenemill.train.reasoner.bank import Batch
from scenemill.train.reasoner.scenes import SceneBatch
from scenemill.train.reasoner.shard_folder import read_concept_table


class Example(NamedTuple):
    """One question. The dataset's `table` says what the integers stand for."""

    steps: np.ndarray  # (steps, len(Column)), in pre-order
    scene: Scene
    answer: int  # a position in `table.spellings`, or -1


class ExampleDataset(data.Dataset[Example]):
    """A split of the shards stage's output, with the scene store that it was joined to."""

    def __init__(
        self, shards: str | os.PathLike[str], scenes: str | os.PathLike[str], split: Split = "train"
    ) -> None:
        found, self.store = Dataset.open(as_path(shards)), SceneStore(scenes)
        self.table = read_concept_table(found, self.store)
        self.examples = read_examples(found, split)
        if not len(self.examples):
            raise InputError(f"{found.folder}: no {split} examples; shards hold train and val only")
        self._image_ids = list(self.store)

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> Example:
        one = self.examples.take(np.array([range(len(self))[index]]))
        scene = self.store.read(self._image_ids[one.scenes[0]])
        return Example(one.programs.steps, scene, int(one.answers[0]))


def collate(examples: Sequence[Example]) -> Batch:
    """A `DataLoader`'s `collate_fn`: programs end to end, and scenes padded to the fullest."""
    steps, scenes, answers = zip(*examples, strict=True)
    programs = Programs(np.concatenate(steps), offsets_of(list(map(len, steps))))
    return Batch(programs, SceneBatch.of(scenes), np.array(answers))
