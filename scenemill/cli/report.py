"""`scenemill report`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import Force, JsonFlag, format_value, print_json
from scenemill.cli.score import Base

_OUT_HELP = "The page.  [default: DIR/report.html; for several runs, comparison.html]"


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Runs' folders.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=_OUT_HELP)] = None,
    base: Base = None,
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Write one HTML page of a run, or of several side by side."""
    from msgspec import to_builtins

    from scenemill.pipelines.analysis.comparison import write_comparison
    from scenemill.pipelines.analysis.pages import check_page
    from scenemill.pipelines.analysis.trained_run import TrainedRun
    from scenemill.pipelines.run.folder import REPORT
    from scenemill.sources.archives import container
    from scenemill.sources.image_files import find_images

    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        names = [str(folder) for folder in folders]
    runs = {name: TrainedRun.open(folder) for name, folder in zip(names, folders, strict=True)}
    out = out or (Path("comparison.html") if len(runs) > 1 else folders[0] / REPORT)
    check_page(out, [base], force)
    if base:
        container(base)
    if len(runs) > 1:
        figures = to_builtins(write_comparison(runs, out, base))
    else:
        from scenemill.pipelines.analysis.report import write_report  # a comparison needs no torch

        ((name, run),) = runs.items()
        data = run.recipe.data
        # If the images have moved since the run, boxes are drawn without them.
        images = find_images((path for path in data.image_sources if path.exists()), data.id_scheme)
        figures = write_report(run, images, out, name, base)
    if as_json:
        print_json({"report": str(out.absolute()), **figures})
    else:
        print(f"The report is in {format_value(out.absolute())}")
