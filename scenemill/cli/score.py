"""`scenemill score`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import JsonFlag, print_figures
from scenemill.schema.errors import InputError


def score(
    questions: Annotated[Path, typer.Option(metavar="FILE", help="GQA questions with answers.")],
    predictions: Annotated[Path, typer.Option(metavar="FILE", help="As the test server takes.")],
    choices: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For validity and plausibility.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score anyone's predictions by GQA's official metrics."""
    from scenemill.sources import gqa
    from scenemill.sources.predictions import read_predictions
    from scenemill.train.evaluate import metrics

    answers = read_predictions(predictions)
    allowed = dict(gqa.CHOICES.read_strictly(choices)) if choices else None
    try:
        figures = metrics.score(gqa.QUESTIONS.read_strictly(questions), answers, allowed)
    except metrics.ScoringError as error:
        raise InputError(f"{predictions} against {questions}: {error}") from error
    print_figures(figures, as_json)
