"""Spreads an extraction's shards over Beam's workers."""

import argparse
import math
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import torch

from scenemill.featurize.detector.inference.given_boxes import GivenBoxes
from scenemill.featurize.detector.inference.writing import extract_shards
from scenemill.featurize.device import gpu_count, release_memory
from scenemill.pipelines.execution import Execution
from scenemill.pipelines.extractors import ExtractorKey, unload
from scenemill.pipelines.sharding import Task, write_shards
from scenemill.schema.errors import InputError
from scenemill.schema.image import ImageFile
from scenemill.store.dataset import Figures, read_receipts, totals
from scenemill.store.scenes import HDF5, describe_store
from scenemill.store.shards import SCRATCH, ShardWriter, resume_shards, shard_name

_SHARDS_PER_TASK = 8  # within a task, writing one shard overlaps extracting the next
_CLUSTER_WORKERS = 256  # their number is not known, so there are tasks enough for this many


class Plan(NamedTuple):
    """How many local workers, how many tasks for them or a cluster, and each one's threads."""

    workers: int
    tasks: int
    threads: int


def plan_extraction(shards: int, execution: Execution, gpus: int) -> Plan:
    """A worker for each GPU; on a CPU one with all threads. Beam's flags overrule both."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)  # Beam is slow to import
    parser.add_argument("--direct_num_workers", nargs="?", const="", default=str(max(1, gpus)))
    parser.add_argument("--runner", nargs="?")
    flags, _ = parser.parse_known_args(execution.beam_flags)
    if not flags.direct_num_workers.isdecimal():
        raise InputError("--direct_num_workers: expected a number, or 0 for one on each core")
    workers = int(flags.direct_num_workers) or execution.workers
    local = (flags.runner or "FnApiRunner").endswith(("FnApiRunner", "DirectRunner"))
    spread = workers if local else _CLUSTER_WORKERS
    # On a CPU, writing takes a thousandth of the time, and a task for each shard shows progress.
    tasks = shards if local and not gpus else spread * math.ceil(shards / spread / _SHARDS_PER_TASK)
    return Plan(workers, min(tasks, shards), torch.get_num_threads() if spread == 1 else 1)


def write_store(
    key: ExtractorKey,
    files: Iterable[ImageFile],
    folder: Path,
    execution: Execution,
    boxes: GivenBoxes | None = None,
) -> Figures:
    """Writes what is missing of a scene store, all but its manifest."""
    size = key.vector_size
    describe_store(folder, key.settings.kind, size, key.detector.vocabulary, labelled=True)
    ordered = sorted(files, key=lambda file: file.image_id)
    parts = enumerate(batched(ordered, key.settings.images_per_shard))
    wanted = {shard_name(index): part for index, part in parts}
    finished = resume_shards(folder, wanted)
    pending = [(name, part) for name, part in wanted.items() if name not in finished]
    plan = plan_extraction(len(pending), execution, gpu_count())
    tasks: dict[str, Task] = {}
    for index in range(plan.tasks):
        shards = dict(pending[index :: plan.tasks])
        own = _boxes_of(shards.values(), boxes)
        tasks[shard_name(index)] = partial(_work, key, shards, folder.absolute(), own, plan.threads)
    threads = torch.get_num_threads()
    try:
        # The tasks' own receipts are of no use later, since a rerun deals the shards out anew.
        scratch = folder / SCRATCH / uuid.uuid4().hex
        write_shards("scenes", scratch, tasks, replace(execution, workers=plan.workers))
    finally:
        unload()
        release_memory()
        torch.set_num_threads(threads)
    rows, counts = totals(read_receipts(folder))
    return {"scenes": rows[HDF5], "boxes": counts["boxes"], "vector size": size}


def _boxes_of(shards: Iterable[Sequence[ImageFile]], boxes: GivenBoxes | None) -> GivenBoxes | None:
    if boxes is None:
        return None
    ids = (file.image_id for files in shards for file in files)
    return {image_id: boxes[image_id] for image_id in ids if image_id in boxes}


def _work(
    key: ExtractorKey,
    shards: dict[str, tuple[ImageFile, ...]],
    folder: Path,
    boxes: GivenBoxes | None,
    threads: int,
    _task: ShardWriter,
) -> None:
    torch.set_num_threads(threads)
    extract_shards(key.load(), shards, folder, boxes)
