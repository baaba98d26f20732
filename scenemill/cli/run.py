"""`scenemill run`, `status` and `verify`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scenemill.cli.options import BeamFlags, Overrides, RecipePath, execution_of
from scenemill.cli.output import JsonFlag, format_value, print_json, print_table
from scenemill.schema.errors import InputError

if TYPE_CHECKING:
    from scenemill.pipelines.run.scheduler import Runner, StageState
    from scenemill.store.dataset import Dataset

Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run's folder.  [default: runs/RECIPE]")
]


def run(
    recipe: RecipePath,
    beam_flags: BeamFlags = None,
    out: Out = None,
    until: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Run this stage and those it needs.")
    ] = None,
    only: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Run this stage; its inputs must be done.")
    ] = None,
    overrides: Overrides = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the stages of a recipe that are missing or stale."""
    from scenemill.pipelines.run.folder import REPORT

    if until and only:
        raise InputError("give --until or --only, not both")
    runner = _runner(recipe, out, overrides, beam_flags)
    states = runner.run(until, only)
    if not states:  # under torchrun, only rank 0 reports
        return
    folder = runner.run_folder.folder
    if as_json:
        print_json({"folder": str(folder), "stages": {s.name: _describe(s) for s in states}})
        return
    outputs = {state.name: state.output for state in states}
    if evaluation := outputs.get("evaluate"):
        _print_examples(evaluation)
    rows = [
        (s.name, "ran" if s.state == "ran" else "cached", *_time_and_figures(s.output))
        for s in states
        if s.output
    ]
    print_table("Stages", ["stage", "", "seconds", "figures"], rows)
    print(f"The run is in {format_value(folder)}")
    if "report" in outputs:
        print(f"Its report is {format_value(folder / REPORT)}")


def status(
    recipe: RecipePath, out: Out = None, overrides: Overrides = None, as_json: JsonFlag = False
) -> None:
    """Show which stages are done, which are stale and why, and the disk that scenes will take."""
    runner = _runner(recipe, out, overrides, None)
    states, room = runner.status(), runner.room()
    if as_json:
        disk = {"least": room.least, "likely": room.likely, "free": room.free}
        print_json({"stages": {state.name: _describe(state) for state in states}, "disk": disk})
        return
    print_table("", ["stage", "state", "why"], [(s.name, s.state, s.why) for s in states])
    if room.likely:
        print(f"Disk: {format_value(room)}")


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run, or one stage's output.")],
    as_json: JsonFlag = False,
) -> None:
    """Check every file against its checksum."""
    from scenemill.pipelines.run.folder import origin_of, verify_folder
    from scenemill.store.verification import describe_damage

    checked, faults = verify_folder(folder)
    origin = None if faults else origin_of(folder)
    if as_json:
        print_json({"files": checked, "faults": faults} | ({"origin": origin} if origin else {}))
    elif faults:
        print_table("", ["file", "fault"], faults.items())
    else:
        print(f"All {checked:,} files match their checksums.")
        if origin:
            print(f"The scenes' origin: {format_value(origin)}")
    if faults:
        raise InputError(describe_damage(faults))


def _runner(
    recipe: Path, out: Path | None, overrides: list[str] | None, beam_flags: list[str] | None
) -> "Runner":
    from scenemill.pipelines.run.scheduler import Runner
    from scenemill.recipe import load_recipe

    # A small run then rehearses a large one.
    execution = replace(execution_of(beam_flags), always_beam=True)
    return Runner(load_recipe(recipe, overrides or ()), out or Path("runs", recipe.stem), execution)


def _describe(state: "StageState") -> dict[str, Any]:
    described: dict[str, Any] = {"state": state.state, "why": state.why}
    if state.output:
        manifest, folder = state.output.manifest, str(state.output.folder)
        described |= {"folder": folder, "seconds": manifest.seconds, "figures": manifest.figures}
    return described


def _time_and_figures(output: "Dataset") -> tuple[str, str]:
    figures = output.manifest.figures.items()
    listed = ", ".join(f"{name.replace('_', ' ')} {format_value(value)}" for name, value in figures)
    return f"{output.manifest.seconds:.1f}", listed


def _print_examples(evaluation: "Dataset") -> None:
    from scenemill.io.files import read_json
    from scenemill.store.tables import EXAMPLES

    examples = read_json(evaluation.folder / EXAMPLES, list[dict[str, str]])
    headers = ["question", "program", "prediction", "answer"]
    print_table("Held-out questions", headers, [[row[key] for key in headers] for row in examples])
