"""Several runs in one table: the settings in which they differ, their scores and their times."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from scenemill.pipelines.analysis.pages import write_page
from scenemill.pipelines.analysis.scores import Scores, scores_of
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.run.folder import GOLD_PREDICTIONS
from scenemill.recipe import dotted
from scenemill.sources.gqa.predictions import read_predictions
from scenemill.store import tables
from scenemill.train.evaluate.marks import Marks
from scenemill.train.evaluate.metrics import HEADLINE
from scenemill.train.evaluate.seeds import GroupScore, score_groups

_LOWER_IS_BETTER = ("distribution", "Err_e")


class Row(NamedTuple):
    """A value for each run, and the best of them where they can be ranked."""

    title: str
    values: list[Any]
    best: float | None = None


class Comparison(Struct):
    """A row for each group of seeds. There are none if the runs answered different questions."""

    groups: dict[str, list[str]]  # the names of each group's runs
    from_parsed_programs: list[GroupScore] = []
    from_gold_programs: list[GroupScore] = []


def write_comparison(
    runs: Mapping[str, TrainedRun],
    out: Path,
    base: Path | None = None,
    groups: dict[str, list[str]] | None = None,
) -> Comparison:
    """Writes the page. `runs` are by the name that heads their column.

    Unless `groups` are given, runs whose settings differ only in seeds make one.
    """
    scores = [scores_of(run, base) for run in runs.values()]
    questions = {
        run.output("ingest").digest((f"{tables.questions(found.split)}/",))
        for run, found in zip(runs.values(), scores, strict=True)
        if found
    }
    comparable = len(questions) <= 1
    settings = {name: _settings(run) for name, run in runs.items()}
    comparison = Comparison(groups or _by_seeds(settings))
    if comparable:
        marks = {name: found.marks for name, found in zip(runs, scores, strict=True) if found}
        _score(comparison, runs, marks)
    sections = {
        "Settings that differ": [r for r in _rows([*settings.values()]) if len(set(r.values)) > 1],
        "Scores": _rows([_scores(found) if found else {} for found in scores], comparable),
        "Accuracy by type": _rows([_types(found) if found else {} for found in scores], comparable),
        "Stages' figures": _rows([_figures(run) for run in runs.values()]),
        "Seconds": _rows(
            [{k: made.manifest.seconds for k, made in run.outputs.items()} for run in runs.values()]
        ),
    }
    values = {"sections": sections, "comparable": comparable, "comparison": comparison}
    write_page(out, "comparison", names=list(runs), **values)
    return comparison


def _by_seeds(settings: Mapping[str, dict[str, str]]) -> dict[str, list[str]]:
    alike = defaultdict(list)
    for name, own in settings.items():
        alike[frozenset(item for item in own.items() if not item[0].endswith(".seed"))].append(name)
    return {", ".join(names): names for names in alike.values()}


def _score(comparison: Comparison, runs: Mapping[str, TrainedRun], marks: dict[str, Marks]) -> None:
    """Fills in the rows of the groups that have an evaluated run."""
    if not marks:
        return

    def scored(hits: dict[str, np.ndarray], images: np.ndarray) -> list[GroupScore]:
        found = {
            group: [hits[n] for n in names if n in hits]
            for group, names in comparison.groups.items()
        }
        return score_groups({group: np.array(own) for group, own in found.items() if own}, images)

    first = next(iter(marks.values()))
    comparison.from_parsed_programs = scored({n: m.right for n, m in marks.items()}, first.images)
    files = {name: runs[name].output("evaluate").folder / GOLD_PREDICTIONS for name in marks}
    if all(file.exists() for file in files.values()):
        given = {name: read_predictions(file) for name, file in files.items()}
        asked = first.key.balanced
        kept = [all(q.question_id in own for own in given.values()) for q in asked]
        hits = {
            name: np.array([own[q.question_id] == q.answer for q in compress(asked, kept)])
            for name, own in given.items()
        }
        comparison.from_gold_programs = scored(hits, first.images[kept]) if any(kept) else []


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


def _settings(run: TrainedRun) -> dict[str, str]:
    values = dotted(run.recipe.model_dump(mode="json", exclude={"cache"}, exclude_none=True))
    return {key: str(value) for key, value in values.items()}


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
