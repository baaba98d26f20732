"""Scenes as tensors: held end to end, and padded for a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenemill.schema.errors import InputError
from scenemill.schema.scene import Scene
from scenemill.store.examples import offsets_of, take_ragged
from scenemill.train.reasoner.modeling.tensors import upload

BOX_FEATURES = 9
"""The corners, width, height and area as shares of the image; the image's shape; the score."""
MOST_BOXES = 1000
"""A step that relates embeds every pair: a million of them take 1.2 GB at the published size."""


class HeldScenes(NamedTuple):
    """Scenes end to end, after one blank box, which pads a batch and fills an empty scene."""

    vectors: Tensor  # (1 + boxes, size) float16
    boxes: Tensor  # (1 + boxes, BOX_FEATURES)
    box_offsets: np.ndarray  # (scenes + 1,), not counting the blank one
    edges: np.ndarray  # (edges, 3) subject, relation, object; only gold scenes have any
    edge_offsets: np.ndarray  # (scenes + 1,)

    def counts(self, rows: np.ndarray) -> np.ndarray:
        """The number of boxes of these scenes."""
        return self.box_offsets[rows + 1] - self.box_offsets[rows]

    def to(self, device: torch.device) -> "HeldScenes":
        """With the tensors on the device."""
        vectors, boxes = (part.to(device, non_blocking=True) for part in (self.vectors, self.boxes))
        return self._replace(vectors=vectors, boxes=boxes)


@dataclass(frozen=True)
class SceneBatch:
    """A scene for each of n questions, as rows of `held`. Only what is asked for is copied."""

    held: HeldScenes
    rows: np.ndarray  # (n,)
    width: int  # boxes in the fullest scene

    @classmethod
    def at(cls, held: HeldScenes, rows: np.ndarray) -> "SceneBatch":
        """These rows, with no more padding than they need."""
        return cls(held, rows, int(held.counts(rows).max(initial=1)))

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> "SceneBatch":
        """On the CPU. A scene that is given many times, as one object, is held once."""
        distinct = {id(scene): scene for scene in scenes}
        places = {key: row for row, key in enumerate(distinct)}
        rows = np.array([places[id(scene)] for scene in scenes])
        return cls.at(join_scenes(list(distinct.values())), rows)

    def to(self, device: torch.device) -> "SceneBatch":
        """The same scenes on the device."""
        return SceneBatch(self.held.to(device), self.rows, self.width)

    def take(self, questions: np.ndarray | slice) -> "SceneBatch":
        """The scenes of these questions, as widely padded as before."""
        return SceneBatch(self.held, self.rows[questions], self.width)

    @property
    def device(self) -> torch.device:
        return self.held.boxes.device

    @cached_property
    def vectors(self) -> Tensor:
        """(n, width, size)."""
        return self._gather(self.held.vectors).to(self.held.boxes.dtype)

    @cached_property
    def boxes(self) -> Tensor:
        """(n, width, BOX_FEATURES)."""
        return self._gather(self.held.boxes)

    @cached_property
    def present(self) -> Tensor:
        """(n, width), false on padding."""
        counts = self.held.counts(self.rows).clip(1)
        return upload(np.arange(self.width) < counts[:, None], self.device).bool()

    @property
    def edges(self) -> np.ndarray:
        """(edges, 4): the question, the subject, the relation and the object."""
        places, offsets = take_ragged(self.held.edge_offsets, self.rows)
        questions = np.repeat(np.arange(len(self.rows)), np.diff(offsets))
        return np.column_stack([questions, self.held.edges[places]])

    def _gather(self, held: Tensor) -> Tensor:
        places = np.arange(self.width)
        filled = places < self.held.counts(self.rows)[:, None]
        index = (1 + self.held.box_offsets[self.rows, None] + places) * filled
        return held.index_select(0, upload(index.ravel(), self.device)).unflatten(0, index.shape)


def join_scenes(scenes: Sequence[Scene]) -> HeldScenes:
    """On the CPU."""
    counts = np.array([len(scene.boxes) for scene in scenes])
    if counts.max() > MOST_BOXES:
        place = f"image {scenes[int(counts.argmax())].image_id}"
        raise InputError(f"{place}: {counts.max()} boxes; a reasoner takes at most {MOST_BOXES}")
    sizes = np.repeat([(scene.width, scene.height) for scene in scenes], counts, axis=0)
    corners = np.concatenate([scene.boxes for scene in scenes]) / np.tile(sizes, 2)
    extents = corners[:, 2:] - corners[:, :2]
    shapes = np.log(sizes[:, 0] / sizes[:, 1])
    scores = np.concatenate([scene.scores for scene in scenes])
    boxes = np.zeros((1 + len(corners), BOX_FEATURES), np.float32)
    boxes[1:] = np.c_[corners, extents, extents.prod(1), shapes, scores]
    blank = np.zeros((1, scenes[0].vectors.shape[1]), np.float16)
    vectors = np.concatenate([blank, *(scene.vectors for scene in scenes)], dtype=np.float16)
    return HeldScenes(
        torch.from_numpy(vectors),
        torch.from_numpy(boxes),
        offsets_of(counts),
        np.concatenate([scene.relations for scene in scenes]),
        offsets_of([len(scene.relations) for scene in scenes]),
    )
