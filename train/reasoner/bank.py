"""Scenes for training: kept on the device if they fit, and else read ahead of each batch."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from scenemill.store.examples import Examples, Programs, offsets_of
from scenemill.store.scenes import SceneStore
from scenemill.train.reasoner.scenes import BOX_FEATURES, PaddedScenes, SceneBatch, pad_scenes
from scenemill.train.reasoner.tensors import slices

_READ_AT_ONCE = 128
_BATCHES_AHEAD = 3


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
        shape = (len(self._rows), max(store.most_boxes, 1))
        needed = np.prod(shape) * (2 * store.layout.size + 4 * BOX_FEATURES)
        self.resident = bool(needed <= (_room(device) if gigabytes is None else gigabytes * 1e9))
        if self.resident:
            self._held = self._hold(shape)

    def batches(self, groups: Iterable[Examples]) -> Iterator[Batch]:
        """The same values, whether the scenes are resident or not."""
        if self.resident:
            for group in groups:
                scenes = SceneBatch.at(self._held, np.searchsorted(self._rows, group.scenes))
                yield Batch(group.programs, scenes, group.answers)
        else:
            for batch in self._read_ahead(groups):
                yield batch._replace(scenes=batch.scenes.to(self._device))

    def _read_ahead(self, groups: Iterable[Examples]) -> Iterator[Batch]:
        ahead: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(_BATCHES_AHEAD) as threads:
            for group in groups:
                ahead.append(threads.submit(self._read_batch, group))
                if len(ahead) > _BATCHES_AHEAD:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _read_batch(self, group: Examples) -> Batch:
        distinct, rows = np.unique(group.scenes, return_inverse=True)
        return Batch(group.programs, SceneBatch.at(self._read(distinct), rows), group.answers)

    def _read(self, rows: np.ndarray) -> PaddedScenes:
        return pad_scenes([self._store[image_id] for image_id in self._image_ids[rows]])

    def _hold(self, shape: tuple[int, int]) -> PaddedScenes:
        size = self._store.layout.size
        vectors = torch.zeros(*shape, size, dtype=torch.float16, device=self._device)
        boxes = torch.zeros(*shape, BOX_FEATURES, device=self._device)
        on_host = []
        for part in slices(len(self._rows), _READ_AT_ONCE):
            read = self._read(self._rows[part])
            width = read.boxes.shape[1]
            vectors[part, :width], boxes[part, :width] = read.vectors, read.boxes
            on_host.append((read.counts, read.edges, np.diff(read.edge_offsets)))
        counts, edges, edge_counts = map(np.concatenate, zip(*on_host, strict=True))
        return PaddedScenes(vectors, boxes, counts, edges, offsets_of(edge_counts))


def _room(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] * 0.75
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 4
