"""Scenes as padded tensors, kept on the device if they fit and else read for each batch."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from scenemill.schema.errors import InputError
from scenemill.schema.scene import Scene
from scenemill.store.scenes import SceneLayout, SceneStore

BOX_FEATURES = 9
"""The corners, width, height and area as shares of the image; the image's shape; the score."""

_READ_AT_ONCE = 1024


class SceneBatch(NamedTuple):
    """One scene for each question, padded to the fullest."""

    vectors: Tensor  # (questions, boxes, size)
    boxes: Tensor  # (questions, boxes, BOX_FEATURES)
    present: Tensor  # (questions, boxes), false on padding


def require_layout(layout: SceneLayout, source: Path, expected: SceneLayout, owner: str) -> None:
    """Refuses scenes from `source` whose vectors are not those that `owner` was made for."""
    for field in SceneLayout.__struct_fields__:
        found, wanted = getattr(layout, field), getattr(expected, field)
        if found != wanted:
            raise InputError(
                f"{source}: the scenes' {field} is {found}, but {owner} needs {wanted}"
            )


def read_scenes(store: SceneStore, image_ids: Sequence[str], device: torch.device) -> SceneBatch:
    """The scenes of these images. One with no boxes gets a single blank one."""
    return pad_scenes([store[image_id] for image_id in image_ids], device)


def pad_scenes(scenes: Sequence[Scene], device: torch.device) -> SceneBatch:
    vectors, boxes, present = _pad(scenes)
    return SceneBatch(vectors.to(device).float(), boxes.to(device), present.to(device))


class SceneBank:
    """Serves the scenes of some rows of a store. `gigabytes` is how much of them may be held."""

    def __init__(
        self, store: SceneStore, rows: np.ndarray, device: torch.device, gigabytes: float | None
    ) -> None:
        self._store, self._device = store, device
        self._image_ids = np.array(list(store), dtype=object)
        self._rows = np.unique(rows)
        shape = (len(self._rows), max(store.most_boxes, 1))
        needed = np.prod(shape) * (2 * store.layout.size + 4 * BOX_FEATURES)
        self.resident = bool(needed <= (_room(device) if gigabytes is None else gigabytes * 1e9))
        if self.resident:
            self._held = _blank(shape, store.layout.size, device)
            for start in range(0, len(self._rows), _READ_AT_ONCE):
                part = _read(store, self._image_ids[self._rows[start:][:_READ_AT_ONCE]].tolist())
                for held, read in zip(self._held, part, strict=True):
                    held[start : start + len(read), : read.shape[1]] = read
            self._counts = self._held.present.sum(1).cpu().numpy()

    def batch(self, rows: np.ndarray) -> SceneBatch:
        """The same tensors, whether the scenes are resident or not."""
        if not self.resident:
            return read_scenes(self._store, self._image_ids[rows].tolist(), self._device)
        places = np.searchsorted(self._rows, rows)
        index, fullest = torch.as_tensor(places, device=self._device), self._counts[places].max()
        vectors, boxes, present = (held[:, :fullest].index_select(0, index) for held in self._held)
        return SceneBatch(vectors.float(), boxes, present)


def _room(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] * 0.75
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 4


def _blank(shape: tuple[int, int], size: int, device: torch.device | None = None) -> SceneBatch:
    return SceneBatch(
        torch.zeros(*shape, size, dtype=torch.float16, device=device),
        torch.zeros(*shape, BOX_FEATURES, device=device),
        torch.zeros(shape, dtype=torch.bool, device=device),
    )


def _read(store: SceneStore, image_ids: Sequence[str]) -> SceneBatch:
    return _pad([store[image_id] for image_id in image_ids])


def _pad(scenes: Sequence[Scene]) -> SceneBatch:
    counts = np.array([len(scene.boxes) for scene in scenes])
    batch = _blank((len(scenes), max(counts.max(), 1)), scenes[0].vectors.shape[1])
    filled = np.arange(batch.present.shape[1]) < counts[:, None]
    sizes = np.repeat([(scene.width, scene.height) for scene in scenes], counts, axis=0)
    corners = np.concatenate([scene.boxes for scene in scenes]) / np.tile(sizes, 2)
    extents = corners[:, 2:] - corners[:, :2]
    shapes = np.log(sizes[:, 0] / sizes[:, 1])
    scores = np.concatenate([scene.scores for scene in scenes])
    batch.boxes.numpy()[filled] = np.c_[corners, extents, extents.prod(1), shapes, scores]
    batch.vectors.numpy()[filled] = np.concatenate([scene.vectors for scene in scenes])
    batch.present.numpy()[:] = filled
    batch.present[:, 0] = True
    return batch
