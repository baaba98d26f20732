"""`scenemill init`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import format_value, print_table
from scenemill.schema.errors import InputError


class Preset(StrEnum):
    """The recipes in `scenemill.configs`."""

    DEMO = "demo"
    PAPER = "paper"


def init(
    out: Annotated[Path, typer.Option(metavar="RECIPE", help="The TOML file to write.")],
    visual_genome: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Visual Genome, zipped or not.")
    ] = None,
    gqa: Annotated[Path | None, typer.Option(metavar="DIR", help="GQA, zipped or not.")] = None,
    preset: Annotated[Preset, typer.Option(help="demo takes minutes on a CPU.")] = Preset.PAPER,
) -> None:
    """Look at the downloaded data and write a recipe for it."""
    from scenemill import configs
    from scenemill.recipe import dump_recipe, load_recipe
    from scenemill.sources.discovery import find_gqa, find_visual_genome
    from scenemill.sources.settings import DataSettings

    if not (visual_genome or gqa):
        raise InputError("name the data with --visual-genome, --gqa or both")
    data = DataSettings(
        visual_genome=find_visual_genome(visual_genome) if visual_genome else None,
        gqa=find_gqa(gqa) if gqa else None,
    )
    recipe = load_recipe(Path(configs.__file__).with_name(f"{preset}.toml"))
    text = dump_recipe(recipe.model_copy(update={"data": data}), defaults=False)
    if out.exists() and out.read_bytes() != text.encode():
        raise InputError(f"{out}: exists, and is not this recipe; delete it or name another file")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(text.encode())
    found = [
        (f"{source}.{role}", path)
        for source, files in data.model_dump(mode="json", exclude_none=True).items()
        if isinstance(files, dict)
        for role, paths in files.items()
        for path in (paths if isinstance(paths, list) else [paths])
    ]
    print_table("", ["data", "found"], found)
    print(f"Wrote {format_value(out)}")
