"""`scenemill score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scenemill.cli.output import JsonFlag, print_json, print_table
from scenemill.schema.errors import InputError

if TYPE_CHECKING:
    from scenemill.train.evaluate.easy_hard import EasyHard
    from scenemill.train.evaluate.metrics import Metrics

Base = Annotated[
    Path | None,
    typer.Option(metavar="PREDICTIONS", help="A base model's, which make the easy and hard sets."),
]


def score(
    questions: Annotated[Path, typer.Option(metavar="FILE", help="GQA questions with answers.")],
    predictions: Annotated[Path, typer.Option(metavar="FILE", help="A JSON array, or JSON Lines.")],
    choices: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For validity and plausibility.")
    ] = None,
    attentions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A square map a question, for grounding.")
    ] = None,
    scene_graphs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="GQA's, for grounding.")
    ] = None,
    object_attentions: Annotated[
        bool, typer.Option("--object-attentions", help="Attentions are boxes with weights.")
    ] = False,
    base: Base = None,
    as_json: JsonFlag = False,
) -> None:
    """Score anyone's predictions by GQA's official metrics."""
    from msgspec import to_builtins

    from scenemill.progress import progress_bar
    from scenemill.sources.archives import container
    from scenemill.sources.gqa import CHOICES
    from scenemill.sources.gqa.answer_key import read_answer_key
    from scenemill.sources.gqa.predictions import read_predictions
    from scenemill.train.evaluate import metrics
    from scenemill.train.evaluate.easy_hard import easy_and_hard
    from scenemill.train.evaluate.grounding import grounding
    from scenemill.train.evaluate.marks import Marks

    if (attentions or scene_graphs or object_attentions) and not (attentions and scene_graphs):
        raise InputError("grounding needs both --attentions and --scene-graphs")
    files = [path for path in (predictions, questions, base, choices, attentions) if path]
    for path in filter(None, (*files, scene_graphs)):
        container(path)  # a wrong path is found before gigabytes are read
    with progress_bar("score", len(files)) as show:

        def reading(path: Path) -> Path:
            show(files.index(path), path.name)
            return path

        answers = read_predictions(reading(predictions))
        key = read_answer_key(reading(questions))
        marks, split = Marks(key, answers, predictions), None
        found = metrics.score(marks)
        if base:
            split = easy_and_hard(marks, Marks(key, read_predictions(reading(base)), base))
        if choices:
            found.validity, found.plausibility = metrics.validity_and_plausibility(
                marks, CHOICES.read_strictly(reading(choices)), choices
            )
        if attentions and scene_graphs:
            looked = reading(attentions)
            found.grounding = grounding(key, questions, looked, scene_graphs, object_attentions)
    lenient = metrics.normalised_accuracy(marks)
    skipped = {
        "unbalanced questions": len(key.answers) - len(key.balanced),
        "predictions for other questions": sum(each not in key.answers for each in answers),
    }
    if as_json:
        figures = to_builtins(found) | {"normalised_accuracy": lenient, "skipped": skipped}
        if split:
            overall = split.sets["all"]
            figures |= {"acc_h": overall.acc_h, "err_e": overall.err_e}
            figures["easy_hard"] = to_builtins(split)
        print_json(figures)
        return
    _print_metrics(found)
    if lenient > found.accuracy + 1e-9:
        print(
            "GQA scores by exact match, and its answers are in lower case with no punctuation. "
            f"With case, punctuation and articles normalised, the accuracy is {lenient:.2f}."
        )
    for what, count in skipped.items():
        if count:
            print(f"Not scored: {count:,} {what}.")
    if split:
        _print_easy_hard(split)


def _print_metrics(metrics: "Metrics") -> None:
    from scenemill.train.evaluate.metrics import HEADLINE, NEEDS

    rows = []
    for name in HEADLINE:
        value = getattr(metrics, name)
        note = f"needs {NEEDS[name]}" if value is None else _span(metrics.intervals.get(name))
        rows.append((name, value, note))
    print_table(f"{metrics.questions:,} balanced questions", ["metric", "value", ""], rows)
    for field, groups in metrics.accuracy_by.items():
        if groups:
            headers = [field.replace("_", " "), "accuracy", "questions"]
            print_table("", headers, [(k, g.accuracy, g.questions) for k, g in groups.items()])


def _print_easy_hard(split: "EasyHard") -> None:
    rows: list[tuple[Any, ...]] = [
        (kind, sets.hard, sets.acc_h, sets.easy, sets.err_e) for kind, sets in split.sets.items()
    ]
    rows.insert(1, ("", "", _span(split.intervals["acc_h"]), "", _span(split.intervals["err_e"])))
    rows.append(("consistency", "", split.consistency["hard"], "", split.consistency["easy"]))
    print_table("Easy and hard sets", ["", "hard", "Acc_h", "easy", "Err_e"], rows)


def _span(interval: tuple[float, float] | None) -> str:
    return "95% interval {:.2f} to {:.2f}".format(*interval) if interval else ""
