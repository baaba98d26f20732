"""Runs a recipe under several presets and seeds, on shared stages, and compares the runs."""

from collections.abc import Sequence
from pathlib import Path

from scenemill.pipelines.analysis.comparison import Comparison, write_comparison
from scenemill.pipelines.analysis.pages import check_page
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.graph import stages_for
from scenemill.pipelines.run.new_recipe import with_presets, without_idle_ties
from scenemill.pipelines.run.scheduler import Runner
from scenemill.progress import console
from scenemill.recipe import Recipe, with_values
from scenemill.schema.errors import InputError

PAGE = "comparison.html"


def sweep(
    recipe: Recipe, out: Path, rows: Sequence[str], seeds: int, execution: Execution
) -> Comparison:
    """Evaluates a run in `out/ROW/seed-N` for each row and reasoner's seed, and writes the page.

    A row is a preset, or several joined by `+`. Stages that are done do not run again.
    Raises InputError, and for a row that cannot run does so before any has.
    """
    shared = with_values(recipe, {"cache": recipe.cache or out / "cache"})
    recipes = {row: _recipe_of(shared, row) for row in rows}
    check_page(out / PAGE)
    first = recipe.reasoner.seed
    groups: dict[str, list[str]] = {row: [] for row in recipes}
    runs = {}
    for row, own in recipes.items():
        for seed in range(first, first + seeds):
            name = f"{row}/seed-{seed}"
            console.print(f"{name} ...")
            seeded = with_values(own, {"reasoner.seed": seed})
            Runner(seeded, out / name, execution).run(until="evaluate")
            runs[name] = TrainedRun.open(out / name)
            groups[row].append(name)
    return write_comparison(runs, out / PAGE, groups=groups)


def _recipe_of(recipe: Recipe, row: str) -> Recipe:
    try:
        own = without_idle_ties(with_presets(recipe, row.split("+")))
        stages_for(own, "evaluate")
    except InputError as error:
        raise InputError(f"--row {row}: {error}") from error
    return own
