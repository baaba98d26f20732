"""Several runs in one table: the settings in which they differ, their scores and their times."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from scenemill.pipelines.analysis.pages import write_page
from scenemill.pipelines.analysis.scores import Scores, scores_of
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.store import tables
from scenemill.train.evaluate.metrics import HEADLINE

_LOWER_IS_BETTER = ("distribution", "Err_e")


class Row(NamedTuple):
    """A value for each run, and the best of them where they can be ranked."""

    title: str
    values: list[Any]
    best: float | None = None


def write_comparison(runs: Mapping[str, TrainedRun], out: Path, base: Path | None = None) -> None:
    """`runs` are by the name that heads their column."""
    scores = [scores_of(run, base) for run in runs.values()]
    questions = {
        run.output("ingest").digest((f"{tables.questions(found.split)}/",))
        for run, found in zip(runs.values(), scores, strict=True)
        if found
    }
    comparable = len(questions) <= 1
    settings = _rows([dict(_leaves(run.recipe.model_dump(mode="json"))) for run in runs.values()])
    groups = {
        "Settings that differ": [row for row in settings if len(set(row.values)) > 1],
        "Scores": _rows([_scores(found) if found else {} for found in scores], comparable),
        "Accuracy by type": _rows([_types(found) if found else {} for found in scores], comparable),
        "Stages' figures": _rows([_figures(run) for run in runs.values()]),
        "Seconds": _rows(
            [{k: made.manifest.seconds for k, made in run.outputs.items()} for run in runs.values()]
        ),
    }
    write_page(out, "comparison", names=list(runs), groups=groups, comparable=comparable)


def _rows(columns: list[dict[str, Any]], ranked: bool = False) -> list[Row]:
    rows = []
    for title in dict.fromkeys(title for column in columns for title in column):
        values = [column.get(title) for column in columns]
        numbers = {value for value in values if isinstance(value, float)}
        choose = min if title in _LOWER_IS_BETTER else max
        if any(value is not None for value in values):
            rows.append(
                Row(title, values, choose(numbers) if ranked and len(numbers) > 1 else None)
            )
    return rows


def _leaves(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None and key != "cache":
            yield prefix + key, str(value)


def _scores(scores: Scores) -> dict[str, Any]:
    metrics, span = scores.metrics, scores.metrics.intervals["accuracy"]
    found = {
        "scored on": f"{metrics.questions:,} of {scores.split}",
        "accuracy": metrics.accuracy,
        "its 95% interval": span and "{:.2f} to {:.2f}".format(*span),
    } | {name: getattr(metrics, name) for name in HEADLINE}
    if scores.easy_hard:
        overall = scores.easy_hard.sets["all"]
        found |= {"Acc_h": overall.acc_h, "Err_e": overall.err_e}
    return found


def _types(scores: Scores) -> dict[str, float]:
    return {
        f"{field.removesuffix('_type')}: {value}": group.accuracy
        for field in ("structural_type", "semantic_type")
        for value, group in scores.metrics.accuracy_by[field].items()
    }


def _figures(run: TrainedRun) -> dict[str, Any]:
    return {
        f"{stage}: {name.replace('_', ' ')}": value
        for stage in ("detector", "parser", "reasoner", "evaluate", "report")
        if stage in run.outputs
        for name, value in run.outputs[stage].manifest.figures.items()
    }
