"""`scenemill sample`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import JsonFlag, print_figures
from scenemill.sources.sample.settings import SampleSettings

_DEFAULTS = SampleSettings(images=20)  # read for the other fields


def sample(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    images: Annotated[int, typer.Option(help="Images in all four splits together.")],
    seed: Annotated[int, typer.Option(help="Another seed gives other images.")] = _DEFAULTS.seed,
    objects: Annotated[float, typer.Option(help="Mean objects an image.")] = _DEFAULTS.objects,
    questions: Annotated[int, typer.Option(help="Questions an image.")] = _DEFAULTS.questions,
    size: Annotated[int, typer.Option(help="Longest image side, in pixels.")] = _DEFAULTS.size,
    as_json: JsonFlag = False,
) -> None:
    """Write a synthetic data set in the raw Visual Genome and GQA formats."""
    from scenemill.pipelines.engine.execution import Execution
    from scenemill.sources.sample.dataset import write_sample

    options = {"images": images, "seed": seed, "objects": objects, "questions": questions}
    settings = SampleSettings.checked(options | {"size": size}, "sample")
    # The pool ends its forked workers with SIGTERM, and can hang on one that inherits a handler.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    print_figures(write_sample(folder, settings, Execution().workers).counts, as_json)
