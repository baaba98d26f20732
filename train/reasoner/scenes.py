"""Scenes as padded tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenemill.schema.errors import InputError
from scenemill.schema.scene import Scene
from scenemill.store.examples import offsets_of, take_ragged
from scenemill.store.scenes import SceneLayout
from scenemill.train.reasoner.tensors import upload

BOX_FEATURES = 9
"""The corners, width, height and area as shares of the image; the image's shape; the score."""


class PaddedScenes(NamedTuple):
    """Scenes padded to the fullest. One with no boxes has a single blank one."""

    vectors: Tensor  # (scenes, boxes, size) float16
    boxes: Tensor  # (scenes, boxes, BOX_FEATURES)
    counts: np.ndarray  # (scenes,) boxes that are not padding
    edges: np.ndarray  # (edges, 3) subject, relation, object; only gold scenes have any
    edge_offsets: np.ndarray  # (scenes + 1,)

    def to(self, device: torch.device) -> "PaddedScenes":
        """With the tensors on the device."""
        vectors, boxes = (part.to(device, non_blocking=True) for part in (self.vectors, self.boxes))
        return self._replace(vectors=vectors, boxes=boxes)


@dataclass(frozen=True)
class SceneBatch:
    """A scene for each of n questions, as rows of `held`. Only what is asked for is copied."""

    held: PaddedScenes
    rows: np.ndarray  # (n,)
    width: int  # boxes in the fullest scene

    @classmethod
    def at(cls, held: PaddedScenes, rows: np.ndarray) -> "SceneBatch":
        """These rows, with no more padding than they need."""
        return cls(held, rows, int(held.counts[rows].max()))

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> "SceneBatch":
        """On the CPU. A scene that is given many times, as one object, is held once."""
        distinct = {id(scene): scene for scene in scenes}
        places = {key: row for row, key in enumerate(distinct)}
        rows = np.array([places[id(scene)] for scene in scenes])
        return cls.at(pad_scenes(list(distinct.values())), rows)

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
        return upload(np.arange(self.width) < self.held.counts[self.rows, None], self.device).bool()

    @property
    def edges(self) -> np.ndarray:
        """(edges, 4): the question, the subject, the relation and the object."""
        places, offsets = take_ragged(self.held.edge_offsets, self.rows)
        questions = np.repeat(np.arange(len(self.rows)), np.diff(offsets))
        return np.column_stack([questions, self.held.edges[places]])

    def _gather(self, held: Tensor) -> Tensor:
        return held[:, : self.width].index_select(0, upload(self.rows, self.device))


def pad_scenes(scenes: Sequence[Scene]) -> PaddedScenes:
    """On the CPU."""
    counts = np.array([len(scene.boxes) for scene in scenes])
    filled = np.arange(max(counts.max(), 1)) < counts[:, None]
    sizes = np.repeat([(scene.width, scene.height) for scene in scenes], counts, axis=0)
    corners = np.concatenate([scene.boxes for scene in scenes]) / np.tile(sizes, 2)
    extents = corners[:, 2:] - corners[:, :2]
    shapes = np.log(sizes[:, 0] / sizes[:, 1])
    scores = np.concatenate([scene.scores for scene in scenes])
    boxes = np.zeros((*filled.shape, BOX_FEATURES), np.float32)
    boxes[filled] = np.c_[corners, extents, extents.prod(1), shapes, scores]
    vectors = np.zeros((*filled.shape, scenes[0].vectors.shape[1]), np.float16)
    for padded, scene in zip(vectors, scenes, strict=True):
        padded[: len(scene.vectors)] = scene.vectors
    return PaddedScenes(
        torch.from_numpy(vectors),
        torch.from_numpy(boxes),
        counts.clip(1),
        np.concatenate([scene.relations for scene in scenes]),
        offsets_of([len(scene.relations) for scene in scenes]),
    )


def require_layout(layout: SceneLayout, source: Path, expected: SceneLayout, owner: str) -> None:
    """Refuses scenes from `source` whose vectors are not those that `owner` was made for."""
    for field in SceneLayout.__struct_fields__:
        found, wanted = getattr(layout, field), getattr(expected, field)
        if found != wanted:
            raise InputError(
                f"{source}: the scenes' {field} is {found}, but {owner} needs {wanted}"
            )
