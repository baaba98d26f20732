"""`rehearsal_stage.py NOTES STEPS RECIPE STAGE` is `scenemill run RECIPE --only STAGE`, observed.

A training stops after STEPS steps, and the scenes stage writes generated scenes. What was
observed goes to the JSON file NOTES.
"""

import json
import resource
import sys
import time
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

from scenemill.cli.main import main
from scenemill.io.paths import listing
from scenemill.pipelines.graph import STAGES
from scenemill.pipelines.stages.context import StageContext
from scenemill.store.dataset import Dataset, Figures

notes: dict[str, Any] = {}


def note_disk_before_sealing() -> None:
    """A stage's folder is at its largest just before its scratch is cleared."""
    seal = Dataset.seal

    def noting(folder: Path, *rest: Any) -> Dataset:
        notes["disk_with_scratch_mb"] = round(
            sum(s.st_size for s in listing(folder).values()) / 1e6, 1
        )
        return seal(folder, *rest)

    Dataset.seal = noting


def shorten_trainings(steps: int) -> None:
    """The schedule stays that of the whole training, so these are its very first steps."""
    import torch

    from scenemill.train import loop

    fit = loop.fit

    def clock() -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter()

    def shortened(training: loop.Training, scratch: Path) -> Any:
        starts, validations = [], []

        def schedule(step: int) -> float:
            if step == len(starts):
                starts.append(clock())
            return training.schedule(step)

        def validate() -> float:
            started, score = clock(), training.validate()
            validations.append(clock() - started)
            return score

        before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, clock()
        changes = {"schedule": schedule, "validate": training.validate and validate}
        history = fit(replace(training, steps=min(steps, training.steps), **changes), scratch)
        warm = starts[1:]  # the first step is slow
        notes.setdefault("trainings", {})[training.title] = {
            "began": began,
            "ended": clock(),
            "steps_taken": len(starts),
            "steps": training.steps,
            "step_seconds": round((warm[-1] - warm[0]) / (len(warm) - 1), 3),
            "validations": training.steps // training.validate_steps * bool(validations),
            "validation_seconds": round(max(validations, default=0), 1),
            "peak_mb_before": before >> 10,
            "gpu_peak_mb": torch.cuda.max_memory_allocated() >> 20,
        }
        return history

    loop.fit = shortened


def write_generated_store(job: StageContext) -> Figures:
    """Every image, through the store's own writer. Only the first shard has its Parquet."""
    from rehearsal_data import generated_scenes

    from scenemill.io.files import read_json
    from scenemill.schema.vocabulary import Vocabulary
    from scenemill.store.scenes.writing import describe_store, write_scenes
    from scenemill.store.shards import ShardWriter, shard_name
    from scenemill.store.tables import IMAGES, VOCABULARY, ImageRecord

    settings, boxes = job.recipe.scenes, 0
    vocabulary = read_json(job.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)
    size = len(vocabulary.classes) + len(vocabulary.attributes)
    describe_store(job.folder, settings.kind, size, vocabulary)
    images = sorted(job.inputs["ingest"].records(IMAGES, ImageRecord), key=lambda i: i.image_id)
    scenes = generated_scenes(images, vocabulary, settings.min_boxes, settings.max_boxes)
    for index, some in enumerate(batched(scenes, settings.images_per_shard)):
        started = time.perf_counter()
        with ShardWriter(job.folder, shard_name(index)) as writer:
            write_scenes(writer, some, index == 0, vocabulary)
        boxes += sum(len(scene.boxes) for scene in some)
        if index == 0:
            notes["written_a_second"] = round(len(some) / (time.perf_counter() - started))
    return {"scenes": len(images), "boxes": boxes, "vector size": size}


def observe(notes_file: str, steps: str, recipe: str, stage: str) -> None:
    note_disk_before_sealing()
    if any(each.trains for each in STAGES if each.name == stage):
        shorten_trainings(int(steps))
    if stage == "scenes":
        from scenemill.pipelines.stages import scenes

        scenes.run = write_generated_store
    sys.argv[1:] = ["run", recipe, "--out", str(Path(recipe).with_name("run"))]
    sys.argv += ["--only", stage, "--json"]
    try:
        main()
    finally:
        Path(notes_file).write_text(json.dumps(notes))


if __name__ == "__main__":
    observe(*sys.argv[1:])
