"""`scenemill extract`."""

import re
import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from scenemill.cli.options import BeamFlags, BoxModel, LabelModel, execution_of, ready_detector
from scenemill.cli.output import JsonFlag, print_figures, print_table
from scenemill.schema.errors import InputError

if TYPE_CHECKING:
    from scenemill.featurize.detector.settings import SceneSettings

_REJECTS_SHOWN = 10
_BOXES_HELP = "Your own boxes: COCO's JSON, or from image id to [[left, top, right, bottom], ...]."
_IMAGES_HELP = "A folder, a zip, a tar, an image, or a .txt file with a path on each line."
_DETECTOR_HELP = (
    "zero-shot (the default), bottom-up, a file of bottom-up's weights, or a detector's folder."
)
_VOCABULARY_HELP = (
    "A ready detector's labels: a text file with one on each line, or published lists."
)
_SET_HELP = "Change one setting of [scenes], such as kind=visual or max_boxes=36."


def extract(
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help=_IMAGES_HELP)],
    out: Annotated[Path, typer.Option(metavar="STORE", help="A new folder, or a store to add to.")],
    beam_flags: BeamFlags = None,
    run: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use this run's detector and settings.")
    ] = None,
    detector: Annotated[str | None, typer.Option(metavar="NAME|PATH", help=_DETECTOR_HELP)] = None,
    vocabulary: Annotated[Path | None, typer.Option(metavar="PATH", help=_VOCABULARY_HELP)] = None,
    box_model: BoxModel = None,
    label_model: LabelModel = None,
    boxes: Annotated[Path | None, typer.Option(metavar="FILE", help=_BOXES_HELP)] = None,
    ids: Annotated[
        Literal["stem", "path"], typer.Option(help="Ids from file names, or from relative paths.")
    ] = "stem",
    part: Annotated[
        str, typer.Option(metavar="I/N", help="Only one of N parts of the images, counted from 0.")
    ] = "0/1",
    force: Annotated[
        bool, typer.Option("--force", help="Replace the scenes of images that have changed.")
    ] = False,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help=_SET_HELP)
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write boxes, labels and features for any images, to a new store or an existing one."""
    from scenemill.recipe import overridden

    if not (numbers := re.fullmatch(r"(\d+)/(\d+)", part)):
        raise InputError(f"--part {part}: expected I/N, such as 0/4")
    execution = execution_of(beam_flags)
    name, settings = _detector_and_settings(run, detector)
    ready = ready_detector(name, box_model, label_model)
    settings = overridden(settings, overrides or (), "scenes")

    from scenemill.featurize.ready.labels import NUMBERED
    from scenemill.pipelines import extraction
    from scenemill.schema.counts import REJECTS
    from scenemill.schema.errors import Reject

    store = extraction.extract(
        images,
        ready or name,
        out,
        settings,
        boxes,
        execution,
        vocabulary,
        ids=ids,
        part=(int(numbers[1]), int(numbers[2])),
        force=force,
    )
    figures = {  # a reason keeps its spaces
        name if ":" in name else name.replace(" ", "_"): value
        for name, value in store.manifest.figures.items()
    }
    rejects = list(islice(store.records(REJECTS, Reject), _REJECTS_SHOWN))
    print_figures({"store": str(store.folder), **figures}, as_json)
    if ready and ready.name == "bottom-up" and not vocabulary:
        print(NUMBERED, file=sys.stderr if as_json else sys.stdout)
    if rejects and not as_json:
        rows = [(reject.source, reject.reason, reject.detail) for reject in rejects]
        print_table("Rejected", ["image", "reason", "detail"], rows)
        print(f"The store's `{REJECTS}` table lists them all.")


def _detector_and_settings(run: Path | None, detector: str | None) -> tuple[str, "SceneSettings"]:
    from scenemill.featurize.detector.settings import SceneSettings

    if not run:
        return detector or "zero-shot", SceneSettings()
    if detector:
        raise InputError("give either --run or --detector")
    from scenemill.pipelines.analysis.trained_run import TrainedRun

    finished = TrainedRun.open(run)
    return str(finished.output("detector").folder), finished.recipe.scenes
