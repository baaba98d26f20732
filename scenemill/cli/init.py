"""`scenemill init`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill import configs
from scenemill.cli.options import BoxModel, LabelModel, ready_detector
from scenemill.cli.output import Force, format_value, print_table
from scenemill.schema.errors import InputError

PRESETS = {path.stem: path for path in sorted(Path(configs.__file__).parent.glob("*.toml"))}
_DETECTOR_HELP = "zero-shot, bottom-up or a file of bottom-up's weights, in place of a training."


def init(
    out: Annotated[Path, typer.Option(metavar="RECIPE", help="The TOML file to write.")],
    visual_genome: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Visual Genome, zipped or not.")
    ] = None,
    gqa: Annotated[Path | None, typer.Option(metavar="DIR", help="GQA, zipped or not.")] = None,
    features: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Region features, in place of a detector.")
    ] = None,
    detector: Annotated[str | None, typer.Option(metavar="NAME", help=_DETECTOR_HELP)] = None,
    box_model: BoxModel = None,
    label_model: LabelModel = None,
    vocabulary: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Published lists; for zero-shot, any list.")
    ] = None,
    glove: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Word vectors for the reasoner.")
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="NAME", help=f"{', '.join(PRESETS)}. demo suits a CPU.")
    ] = "paper",
    force: Force = False,
) -> None:
    """Look at the downloaded data and write a recipe for it."""
    from scenemill.featurize.ready.labels import NUMBERED
    from scenemill.io.files import replacing
    from scenemill.recipe import dump_recipe, load_recipe
    from scenemill.sources.discovery import find_gqa, find_visual_genome
    from scenemill.sources.settings import DataSettings
    from scenemill.store.ownership import check_output_file
    from scenemill.store.scenes import LAYOUT, SceneStore

    if not (visual_genome or gqa):
        raise InputError("name the data with --visual-genome, --gqa or both")
    if preset not in PRESETS:
        raise InputError(f"--preset {preset}: not one of {', '.join(PRESETS)}")
    for path in filter(None, (features, vocabulary, glove)):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    data = DataSettings(
        visual_genome=find_visual_genome(visual_genome) if visual_genome else None,
        gqa=find_gqa(gqa) if gqa else None,
        features=features.absolute() if features else None,
    )
    ready = ready_detector(detector, box_model, label_model) if detector else None
    if not ready and (detector or box_model or label_model):
        raise InputError("--detector: expected zero-shot, bottom-up or a file of its weights")
    if ready and features:
        raise InputError("give either --detector or --features")
    numbered = ready and ready.name == "bottom-up" and not vocabulary
    overrides = [f"detector.ready.{key}={value}" for key, value in ready or () if value]
    if vocabulary:
        overrides.append(f"vocabulary.published={vocabulary.absolute()}")
    if glove:
        overrides.append(f"reasoner.word_vectors.glove={glove.absolute()}")
    if features and (features / LAYOUT).is_file():
        overrides.append(f"scenes.kind={SceneStore(features).layout.kind}")
    elif numbered or (features and not vocabulary):
        overrides.append("scenes.kind=visual")  # without the lists, detections have no names
    recipe = load_recipe(PRESETS[preset], overrides)
    text = dump_recipe(recipe.model_copy(update={"data": data}), defaults=False)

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
        for path in (paths if isinstance(paths, list) else [paths])
    ]
    print_table("", ["data", "found"], found)
    if numbered:
        print(NUMBERED)
    if not (glove or recipe.reasoner.tie_to_labels):
        print("The papers start their concepts from GloVe. Without --glove they start at random.")
    print(f"Wrote {format_value(out)}")
