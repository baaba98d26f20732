"""A run's folder: its recipe, its results, and which cached outputs it used."""

import os
import shutil
from collections.abc import Container
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from scenemill.io.files import read_json, replacing, write_json
from scenemill.io.paths import as_path, is_remote, local, visible_files
from scenemill.schema.errors import InputError
from scenemill.store.dataset import MANIFEST, Dataset
from scenemill.store.provenance import SceneLayout, describe_origin, differences
from scenemill.store.scenes import LAYOUT
from scenemill.store.verification import damaged_files

RECORD = "run.json"
RECIPE = "recipe.resolved.toml"
OUTPUTS = "outputs"
CHECKSUMS = "checksums.json"  # in the cache: the remembered hashes of the raw files
PREDICTIONS, METRICS, REPORT = "predictions.json", "metrics.json", "report.html"
GOLD_PREDICTIONS = "from_gold_programs.json"  # of the evaluate stage, beside its predictions
RESULTS = {"evaluate": (PREDICTIONS, METRICS), "report": (REPORT,)}
"""By stage, the files that are copied to the top of the folder."""


class StageRecord(Struct, frozen=True, omit_defaults=True):
    """Where a stage's output lies, from the run's folder, and what it was made from."""

    folder: str
    parts: dict[str, str]
    absolute: str = ""  # in a cache outside the run, in case the run moves without it
    stale: bool = False  # the run's recipe has changed since, so nothing may answer from it


class RunFolder:
    """`outputs/STAGE` links to each output in the cache, where both are local."""

    def __init__(self, folder: Path) -> None:
        self.folder = as_path(folder).absolute()
        self.is_run = (path := self.folder / RECORD).exists()
        self.stages = read_json(path, dict[str, StageRecord]) if self.is_run else {}

    def output(self, stage: str) -> Dataset:
        """The output that this run used for a stage. Raises InputError."""
        if not (record := self.stages.get(stage)):
            raise InputError(f"{self.folder}: not a run that has finished the stage {stage}")
        place = as_path(record.folder) if is_remote(record.folder) else self.folder / record.folder
        if record.absolute:
            place = place.resolve() if place.exists() else Path(record.absolute)
        require_made_from(output := Dataset.open(place), record.parts)
        return output

    def refuse_strangers(self) -> None:
        """A run may begin in any folder, unless it would replace files that are not its own."""
        if self.folder.is_file():
            raise InputError(f"{self.folder}: a file; a run needs a folder")
        if (self.folder / MANIFEST).exists():
            raise InputError(f"{self.folder}: holds a data set; a run needs a folder of its own")
        taken = [
            name for name in (RECIPE, *chain(*RESULTS.values())) if (self.folder / name).exists()
        ]
        taken += [f"{OUTPUTS}/{path.name}" for path in visible_files(self.folder / OUTPUTS)]
        if taken and not self.is_run:
            raise InputError(f"{self.folder}: not a run, and its {taken[0]} would be replaced")

    def record(self, stage: str, output: Path, parts: dict[str, str]) -> None:
        """Notes an output by a relative path, so that the folders can move."""
        place, absolute = str(output), ""
        if place.startswith(f"{self.folder}/"):
            place = place.removeprefix(f"{self.folder}/")
        elif not (is_remote(output) or is_remote(self.folder)):
            place, absolute = os.path.relpath(output.resolve(), self.folder.resolve()), place
        self.stages[stage] = StageRecord(place, parts, absolute)
        if not (is_remote(output) or is_remote(self.folder)):
            (link := self.folder / OUTPUTS / stage).unlink(missing_ok=True)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(Path(os.pardir, place))
        self.save()

    def mark_stale(self, stages: Container[str]) -> None:
        """Marks these stages, and no others, as made with settings that the run no longer has."""
        self.stages = {name: replace(r, stale=name in stages) for name, r in self.stages.items()}
        self.save()

    def forget(self, stage: str) -> None:
        """Drops the note of an output, which stays in the cache."""
        if self.stages.pop(stage, None):
            for name in (f"{OUTPUTS}/{stage}", *RESULTS.get(stage, ())):
                (self.folder / name).unlink(missing_ok=True)
            self.save()

    def save(self) -> None:
        """Writes the record, which marks the folder as a run's."""
        write_json(self.folder / RECORD, self.stages)
        self.is_run = True

    def publish(self, stage: str, output: Dataset) -> None:
        """Copies the stage's results to the top of the folder."""
        for name in RESULTS[stage]:
            with replacing(self.folder / name) as copy:
                shutil.copyfile(local(output.folder / name), copy)


def require_made_from(output: Dataset, parts: dict[str, str]) -> None:
    """Raises InputError if another stage's or run's output was put in the place of this one."""
    if (recorded := output.manifest.provenance) and (changed := differences(parts, recorded)):
        cause = f"not the output that belongs here, as it differs in {', '.join(changed[:3])}"
        raise InputError(f"{output.folder}: {cause}; delete it, and `scenemill run` makes it again")


def origin_of(folder: Path) -> str | None:
    """Where the scenes of a store, or of a run, came from; None if it has none."""
    if not (folder / MANIFEST).exists() and "scenes" in (run := RunFolder(folder)).stages:
        folder = run.output("scenes").folder
    if not (folder / LAYOUT).is_file():
        return None
    return describe_origin(
        read_json(folder / LAYOUT, SceneLayout), Dataset.open(folder).manifest.rows
    )


def verify_folder(folder: Path) -> tuple[int, dict[str, str]]:
    """Checks a run or one data set. Returns how many files it has, and the damaged ones' faults."""
    if ((folder := as_path(folder)) / MANIFEST).exists():
        datasets = {"": Dataset.open(folder)}
    else:
        run = RunFolder(folder)
        datasets = {stage: run.output(stage) for stage in run.stages}
    if not datasets:
        raise InputError(f"{folder}: neither a run nor a finished data set")
    expected = {p: value for data in datasets.values() for p, value in data.checksums().items()}
    for stage in RESULTS.keys() & datasets.keys():
        files = datasets[stage].manifest.files
        expected |= {folder / name: files[name].sha256 for name in RESULTS[stage]}
    return len(expected), damaged_files(expected)
