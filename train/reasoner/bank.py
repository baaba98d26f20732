"""Scenes for training: kept on the device if they fit, and else read ahead of each batch."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from scenemill.featurize.device import release_memory
from scenemill.io.prefetch import run_ahead
from scenemill.store.examples import Examples, Programs, offsets_of
from scenemill.store.scenes import SceneStore
from scenemill.train.memory import memory_limit
from scenemill.train.reasoner.modeling.tensors import slices
from scenemill.train.reasoner.scenes import BOX_FEATURES, HeldScenes, SceneBatch, join_scenes

_READ_AT_ONCE = 128
_BATCHES_AHEAD = 3
_STEP_BYTES = 6e9  # of a GPU, for a step of the published size on scenes of 100 boxes


class Batch(NamedTuple):
    """Questions with their scenes."""

    programs: Programs
    scenes: SceneBatch
    answers: np.ndarray  # positions among the concept table's spellings, or -1


class SceneBank:
    """Serves the scenes of some rows of a store. `gigabytes` is how much of them may be held."""

    def __init__(
        self, store: SceneStore, rows: np.ndarray, device: torch.device, gigabytes: float | None
    ) -> None:
        self._store, self._device = store, device
        self._image_ids = np.array(list(store), dtype=object)
        self._rows = np.unique(rows)
        self.box_counts = store.box_counts
        offsets = offsets_of(self.box_counts[self._rows])
        needed = offsets[-1] * (2 * store.layout.size + 4 * BOX_FEATURES)
        self.resident = bool(needed <= (_room(device) if gigabytes is None else gigabytes * 1e9))
        if self.resident:
            self._held = self._hold(offsets)

    def batches(self, groups: Iterable[Examples]) -> Iterator[Batch]:
        """The same values, whether the scenes are resident or not."""
        if self.resident:
            for group in groups:
                scenes = SceneBatch.at(self._held, np.searchsorted(self._rows, group.scenes))
                yield Batch(group.programs, scenes, group.answers)
        else:
            for batch in run_ahead(self._read_batch, groups, _BATCHES_AHEAD, _BATCHES_AHEAD):
                yield batch._replace(scenes=batch.scenes.to(self._device))

    def _read_batch(self, group: Examples) -> Batch:
        distinct, rows = np.unique(group.scenes, return_inverse=True)
        return Batch(group.programs, SceneBatch.at(self._read(distinct), rows), group.answers)

    def _read(self, rows: np.ndarray) -> HeldScenes:
        return join_scenes([self._store.read(image_id) for image_id in self._image_ids[rows]])

    def _hold(self, offsets: np.ndarray) -> HeldScenes:
        count, size = 1 + int(offsets[-1]), self._store.layout.size
        vectors = torch.zeros(count, size, dtype=torch.float16, device=self._device)
        boxes = torch.zeros(count, BOX_FEATURES, device=self._device)
        on_host = []
        for part in slices(len(self._rows), _READ_AT_ONCE):
            read, first = self._read(self._rows[part]), 1 + int(offsets[part.start])
            place = slice(first, first + int(read.box_offsets[-1]))
            vectors[place], boxes[place] = read.vectors[1:], read.boxes[1:]
            on_host.append((read.edges, np.diff(read.edge_offsets)))
        edges, edge_counts = map(np.concatenate, zip(*on_host, strict=True))
        return HeldScenes(vectors, boxes, offsets, edges, offsets_of(edge_counts))


def _room(device: torch.device) -> float:
    if device.type == "cuda":
        release_memory()
        free, _ = torch.cuda.mem_get_info(device)
        return min(0.75 * free, free - _STEP_BYTES)
    return memory_limit() / 4
