"""Arguments that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scenemill.schema.errors import InputError

if TYPE_CHECKING:
    from scenemill.featurize.ready.settings import ReadyDetector
    from scenemill.pipelines.engine.execution import Execution

RecipePath = Annotated[Path, typer.Argument(metavar="RECIPE", help="A TOML file, as from `init`.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting.")
]
BeamFlags = Annotated[list[str] | None, typer.Argument(metavar="[-- BEAM FLAGS]")]
BoxModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="zero-shot's detector, on the hub or a folder.")
]
LabelModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="zero-shot's SigLIP, on the hub or a folder.")
]


def ready_detector(
    detector: str, box_model: str | None, label_model: str | None
) -> "ReadyDetector | None":
    """The ready detector that these options name; None if `detector` is a folder."""
    from scenemill.featurize.ready.folder import ready_settings

    ready = ready_settings(detector)
    models = {
        key: str(Path(name).absolute()) if Path(name).is_dir() else name
        for key, name in {"box_model": box_model, "label_model": label_model}.items()
        if name
    }
    if models and not (ready and ready.name == "zero-shot"):
        raise InputError("--box-model and --label-model are only for --detector zero-shot")
    return ready and ready.model_copy(update=models)


def execution_of(beam_flags: list[str] | None) -> "Execution":
    """A stray argument lands among the flags too, as when a path with spaces is not quoted."""
    from scenemill.pipelines.engine.execution import Execution

    if beam_flags and not beam_flags[0].startswith("--"):
        raise InputError(f"{beam_flags[0]}: one argument too many; Beam's flags go after `--`")
    return Execution(beam_flags=tuple(beam_flags or ()))
