"""`scenemill predict`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import Force, JsonFlag, format_value, print_figures

Run = Annotated[Path, typer.Option(metavar="DIR", help="The folder of a finished run.")]
Scenes = Annotated[
    Path | None,
    typer.Option(
        metavar="STORE", help="From `extract` or `import`, for images that the run lacks."
    ),
]


def predict(
    questions: Annotated[Path, typer.Argument(help="GQA questions; only words and images count.")],
    run: Run,
    out: Annotated[Path, typer.Option(metavar="FILE", help="As GQA's test server takes it.")],
    scenes: Scenes = None,
    max_reject_share: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Fail if more have no scene.  [default: the recipe's]"),
    ] = None,
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Answer every question of a file, as a submission."""
    from scenemill.pipelines.analysis.predicting import predict_file
    from scenemill.pipelines.analysis.trained_run import TrainedRun
    from scenemill.store.reject_lists import rejects_path

    figures = predict_file(TrainedRun.open(run, scenes), questions, out, force, max_reject_share)
    print_figures(figures, as_json)
    if figures["guessed"] and not as_json:
        print(f"The guessed questions are in {format_value(rejects_path(out))}")
