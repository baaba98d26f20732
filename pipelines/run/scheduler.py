"""Runs the stages of a recipe that are missing or stale."""

import importlib
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from scenemill.featurize.vocabulary import own_vocabulary
from scenemill.io.files import replacing
from scenemill.io.locks import exclusive
from scenemill.io.paths import folder_entries
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.engine.jobs import sealed
from scenemill.pipelines.graph import ALL, STAGES, Stage, stages_for
from scenemill.pipelines.run.disk import Room, room_for_scenes
from scenemill.pipelines.run.fingerprints import Fingerprinter, Parts, fingerprint, input_key
from scenemill.pipelines.run.folder import CHECKSUMS, RECIPE, RESULTS, RunFolder, require_made_from
from scenemill.pipelines.stages.checks import LATER, Check
from scenemill.pipelines.stages.context import StageContext, build_stage
from scenemill.pipelines.stages.ingest.scatter import raw_files
from scenemill.progress import console
from scenemill.recipe import Recipe, dump_recipe
from scenemill.schema.counts import check_rejects
from scenemill.schema.errors import InputError
from scenemill.schema.question import SPLITS
from scenemill.sources.checksums import Checksums
from scenemill.store.dataset import MANIFEST, Dataset, Figures
from scenemill.store.provenance import differences
from scenemill.store.verification import damaged_files, describe_damage

_AGAIN = "-again"  # marks the output that takes the place of a spoiled one


@dataclass(frozen=True)
class StageState:
    """Where a stage stands. A waiting one has an unfinished input, so its fate is not known."""

    name: str
    state: Literal["ran", "done", "missing", "stale", "waiting"]
    why: str = ""
    output: Dataset | None = None


class Runner:
    """One recipe in one run folder."""

    def __init__(self, recipe: Recipe, folder: Path, execution: Execution | None = None) -> None:
        if not recipe.data.data_sets:
            raise InputError("the recipe names no data; `scenemill init` writes one that does")
        self.recipe = recipe = _with_the_stores_vocabulary(recipe)
        execution = execution or Execution()
        self.execution = replace(execution, beam_flags=recipe.beam.all_flags + execution.beam_flags)
        self.run_folder = RunFolder(folder)
        self.cache = recipe.cache or self.run_folder.folder / "cache"
        self._checksums = Checksums(self.cache / CHECKSUMS)
        self._fingerprinter = Fingerprinter(recipe, self._checksums)
        self._checked: set[tuple[Path, str]] = set()
        self._passed: set[Check] = set()
        self._warned = False

    def status(self) -> list[StageState]:
        """What is done, and what is stale and why. Writes nothing."""
        return list(self._states(stages_for(self.recipe), {}).values())

    def room(self) -> Room:
        """The disk that the scene store has yet to take, and how much is free. Writes nothing."""
        return self._room(self._states(stages_for(self.recipe), {}))

    def run(self, until: str | None = None, only: str | None = None) -> list[StageState]:
        """Runs every stage, or `until` and those it needs, or `only` one whose inputs are done."""
        stages = stages_for(self.recipe, only or until)
        if "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1:
            if not (only and stages[-1].trains):
                raise InputError("under torchrun, give --only detector, parser or reasoner")
            if int(os.environ["RANK"]) > 0:
                self._assist(stages[-1])
                return []
        states: dict[str, StageState] = {}
        self.run_folder.refuse_strangers()
        if not (only or self.cache.exists()):  # all will run, as is known before minutes of hashing
            self._check({stage.name for stage in stages}, {})
        with exclusive(self.run_folder.folder, wait=False):
            try:
                self._adopt_recipe()
                for stage in stages:
                    state = self._state(stage, states)
                    if state.output is None:
                        if only not in (None, stage.name):
                            raise InputError(f"{only} needs {stage.name}, which is {state.state}")
                        self._look_ahead(self._states(stages, states))
                    states[stage.name] = self._complete(stage, state, _inputs(stage, states))
            finally:
                self._checksums.save()
        return list(states.values())

    def _look_ahead(self, states: dict[str, StageState]) -> None:
        """Refuses what would fail later. Each finished stage tells more, so this precedes each."""
        # A stage that only waits has run with these very settings, if this run has a record of it.
        waiting = {name for name, state in states.items() if state.state == "waiting"}
        proven = waiting & self.run_folder.stages.keys()
        outputs = _outputs(states)
        for name in outputs.keys() & {"ingest", "vocabulary"}:  # which the checks read
            self._require_intact(outputs[name], ALL)
        self._check(states.keys() - outputs.keys() - proven, outputs)
        (room := self._room(states)).require()
        if room.tight and not self._warned:
            console.print(f"warning: the disk may fill: {room}", soft_wrap=True)
            self._warned = True

    def _check(self, coming: set[str], outputs: dict[str, Dataset]) -> None:
        """Runs the coming stages' checks that can be run by now, the trainings' slow ones last."""
        for stage in sorted(STAGES, key=lambda stage: stage.trains):
            for check in stage.checks if stage.name in coming else ():
                if check not in self._passed and check(self.recipe, outputs) is not LATER:
                    self._passed.add(check)

    def _room(self, states: dict[str, StageState]) -> Room:
        """Counts nothing for scenes that are not extracted, or that the cache may hold."""
        outputs, begun, labels = _outputs(states), None, None
        pending = "detector" in states and "scenes" in states.keys() - outputs.keys()
        if pending and "detector" in outputs:
            stage = next(stage for stage in STAGES if stage.name == "scenes")
            begun = self._folder(stage, self._fingerprinter.parts(stage, _inputs(stage, states)))
        elif pending and states["scenes"].state == "waiting":
            pending = not any(name.startswith("scenes-") for name in folder_entries(self.cache))
        if made := outputs.get("vocabulary"):
            labels = sum(int(made.manifest.figures[kind]) for kind in ("classes", "attributes"))
        images = len(self._fingerprinter.image_files) if pending else 0
        return room_for_scenes(self.recipe, self.cache, images, labels, begun)

    def _assist(self, stage: Stage) -> None:
        """Trains beside rank 0, which alone locks, writes and reports."""
        states = {state.name: state for state in self.status()}
        inputs = _inputs(stage, states)
        if not states[stage.name].output and all(n in inputs for n in stage.inputs if n in states):
            self._call(stage, self._folder(stage, self._fingerprinter.parts(stage, inputs)), inputs)

    def _adopt_recipe(self) -> None:
        """Saves the recipe, and drops results that are not its own."""
        current = {state.name for state in self.status() if state.output}
        self._checksums.save()
        changed = {stage.name for stage in stages_for(self.recipe) if self._settings_changed(stage)}
        self.run_folder.mark_stale(changed)
        with replacing(self.run_folder.folder / RECIPE) as path:
            path.write_text(dump_recipe(self.recipe), encoding="utf-8")
        gone = set(self.run_folder.stages) - {stage.name for stage in stages_for(self.recipe)}
        for name in gone | (RESULTS.keys() - current):
            self.run_folder.forget(name)

    def _settings_changed(self, stage: Stage) -> bool:
        """Whether the run has an output of this stage from other settings than the recipe's."""
        if not (before := self.run_folder.stages.get(stage.name)):
            return False
        changed = differences(before.parts, self._fingerprinter.parts(stage, {}))
        return bool(set(changed) - set(map(input_key, stage.inputs)))

    def _states(self, stages: list[Stage], known: dict[str, StageState]) -> dict[str, StageState]:
        states = dict(known)
        for stage in stages:
            states[stage.name] = known.get(stage.name) or self._state(stage, states)
        return states

    def _state(self, stage: Stage, states: dict[str, StageState]) -> StageState:
        waiting = [name for name in stage.inputs if name in states and not states[name].output]
        parts = self._fingerprinter.parts(stage, _inputs(stage, states))
        before = self.run_folder.stages.get(stage.name)
        changed = differences(before.parts, parts) if before else []
        changed = [name for name in changed if name not in map(input_key, waiting)]
        if not waiting:
            folder = self._folder(stage, parts)
            if output := _finished(folder, parts):
                return StageState(stage.name, "done", output=output)
            if folder.name.endswith(_AGAIN) and not folder.exists():
                return StageState(stage.name, "stale", "an earlier release may have got it wrong")
            if folder.exists():
                return StageState(
                    stage.name, "missing", "unfinished, or some of its files are gone"
                )
        if changed:
            return StageState(stage.name, "stale", f"changed: {', '.join(changed)}")
        if waiting:
            return StageState(stage.name, "waiting", f"for {', '.join(waiting)}")
        return StageState(stage.name, "missing", "not run yet")

    def _complete(self, stage: Stage, state: StageState, inputs: dict[str, Dataset]) -> StageState:
        parts = self._fingerprinter.parts(stage, inputs)
        output = state.output or self._execute(stage, parts, inputs)
        counts, limit = output.manifest.counts, self.recipe.data.max_reject_share
        check_rejects(stage.name, output.folder, counts, limit, "data.max_reject_share")
        self.run_folder.record(stage.name, output.folder, parts)
        if stage.name in RESULTS:
            self._require_intact(output, ALL)
            self.run_folder.publish(stage.name, output)
        return state if state.output else StageState(stage.name, "ran", state.why, output)

    def _execute(self, stage: Stage, parts: Parts, inputs: dict[str, Dataset]) -> Dataset:
        folder = self._folder(stage, parts)
        console.print(f"{stage.name} ...")
        for name, dataset in inputs.items():
            self._require_intact(dataset, stage.inputs[name])
        # Another run that shares the cache may be making the same output; then this one waits.
        with exclusive(folder, wait=True):
            if output := _finished(folder, parts):
                return output
            (folder / MANIFEST).unlink(missing_ok=True)
            return sealed(folder, partial(self._call, stage, folder, inputs), parts)

    def _require_intact(self, dataset: Dataset, prefixes: tuple[str, ...]) -> None:
        """Nothing is made from a file without checking it first, once in a run."""
        expected = dict(dataset.checksums(prefixes).items() - self._checked)
        if faults := damaged_files(expected):
            raise InputError(describe_damage(faults))
        self._checked.update(expected.items())

    def _call(self, stage: Stage, folder: Path, inputs: dict[str, Dataset]) -> Figures:
        files, checksums = self._fingerprinter.image_files, self._fingerprinter.image_checksums
        module = f"scenemill.pipelines.stages.{stage.other_module(self.recipe) or stage.name}"
        context = StageContext(
            self.recipe,
            folder,
            inputs,
            self.execution,
            files,
            checksums,
            self._fingerprinter.skipped_files,
            self.run_folder.folder.name,
        )
        return build_stage(importlib.import_module(module), context)

    def _folder(self, stage: Stage, parts: Parts) -> Path:
        folder = self.cache / f"{stage.name}-{fingerprint(parts)}"
        if (again := folder.with_name(folder.name + _AGAIN)).exists():
            return again
        old = _finished(folder, parts) if stage.spoiled else None
        if old and old.manifest.format_version == 1 and stage.spoiled:
            return again if stage.spoiled(self.recipe, old) else folder
        return folder


def _with_the_stores_vocabulary(recipe: Recipe) -> Recipe:
    """Without graphs or lists, the labels can only be those of a store given as features."""
    has_graphs = any(role not in SPLITS for role, _ in raw_files(recipe.data))
    store = recipe.data.features
    if has_graphs or recipe.vocabulary.published or not (own := store and own_vocabulary(store)):
        return recipe
    return recipe.model_copy(
        update={"vocabulary": recipe.vocabulary.model_copy(update={"published": own})}
    )


def _outputs(states: dict[str, StageState]) -> dict[str, Dataset]:
    return {name: state.output for name, state in states.items() if state.output}


def _inputs(stage: Stage, states: dict[str, StageState]) -> dict[str, Dataset]:
    outputs = _outputs(states)
    return {name: outputs[name] for name in stage.inputs if name in outputs}


def _finished(folder: Path, parts: Parts) -> Dataset | None:
    if not (folder / MANIFEST).exists():
        return None
    require_made_from(output := Dataset.open(folder), parts)
    return None if output.missing_files() else output
