"""`scenemill init`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.options import BoxModel, LabelModel, ready_detector
from scenemill.cli.output import Force, format_value, print_skipped, print_table
from scenemill.configs import PRESETS
from scenemill.schema.errors import InputError

_PRESET_HELP = f"{', '.join(PRESETS)}. demo suits a CPU. Of several, later ones win."
_DETECTOR_HELP = "zero-shot, bottom-up or a file of bottom-up's weights, in place of a training."
_START_HELP = "Fine-tune a trained detector's folder, bottom-up or a file of its weights."


def init(
    out: Annotated[Path, typer.Option(metavar="RECIPE", help="The TOML file to write.")],
    visual_genome: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Visual Genome, zipped or not.")
    ] = None,
    gqa: Annotated[Path | None, typer.Option(metavar="DIR", help="GQA, zipped or not.")] = None,
    coco: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Images with annotations in COCO's format.")
    ] = None,
    features: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Region features, in place of a detector.")
    ] = None,
    detector: Annotated[str | None, typer.Option(metavar="NAME", help=_DETECTOR_HELP)] = None,
    start_from: Annotated[str | None, typer.Option(metavar="NAME|PATH", help=_START_HELP)] = None,
    start_vocabulary: Annotated[
        Path | None, typer.Option(metavar="PATH", help="bottom-up's lists, to fine-tune it.")
    ] = None,
    box_model: BoxModel = None,
    label_model: LabelModel = None,
    vocabulary: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Published lists; for zero-shot, any list.")
    ] = None,
    glove: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Word vectors for the reasoner.")
    ] = None,
    preset: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_PRESET_HELP)] = None,
    force: Force = False,
) -> None:
    """Look at the downloaded data and write a recipe for it."""
    from scenemill.io.files import replacing
    from scenemill.pipelines.run.new_recipe import new_recipe
    from scenemill.recipe import dump_recipe
    from scenemill.sources.discovery import find_coco, find_gqa, find_visual_genome, unused_files
    from scenemill.sources.settings import DataSettings
    from scenemill.store.ownership import check_output_file

    if not (sources := [path for path in (visual_genome, gqa, coco) if path]):
        raise InputError("name the data with --visual-genome, --gqa or --coco")
    if coco and len(sources) > 1:
        raise InputError("give --coco without --gqa and --visual-genome")
    for path in filter(None, (features, vocabulary, glove, start_vocabulary)):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    data = DataSettings(
        visual_genome=find_visual_genome(visual_genome) if visual_genome else None,
        gqa=find_gqa(gqa) if gqa else None,
        features=features.absolute() if features else None,
        coco=find_coco(coco) if coco else None,
    )
    ready = ready_detector(detector, box_model, label_model) if detector else None
    if not ready and (detector or box_model or label_model):
        raise InputError("--detector: expected zero-shot, bottom-up or a file of its weights")
    if ready and features:
        raise InputError("give either --detector or --features")
    recipe, notes = new_recipe(
        preset or (), data, ready, vocabulary, glove, start_from, start_vocabulary
    )
    text = dump_recipe(recipe, defaults=False)

    def is_this_recipe(path: Path) -> None:  # any other may have been edited
        if path.read_bytes() != text.encode():
            raise ValueError("another recipe")

    check_output_file(out, is_this_recipe, [features, vocabulary, glove], force)
    with replacing(out) as path:
        path.write_bytes(text.encode())
    found = [
        (f"{source}.{role}", path)
        for source, files in data.model_dump(mode="json", exclude_none=True).items()
        if isinstance(files, dict)
        for role, paths in files.items()
        if role != "ids"
        for path in (paths if isinstance(paths, list) else [paths])
    ]
    print_table("", ["data", "found"], found)
    print_skipped(unused_files(sources, data))
    for note in notes:
        print(format_value(note))
    print(f"Wrote {format_value(out)}")
