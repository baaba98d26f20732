"""`scenemill parser train`, `test` and `parse`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.options import BeamFlags, execution_of
from scenemill.cli.output import JsonFlag, print_figures, print_json, print_table

parser = typer.Typer(
    help="Train, test and run the parser by itself.", no_args_is_help=True, rich_markup_mode=None
)

_Questions = Annotated[Path, typer.Argument(metavar="QUESTIONS", help="A GQA question file.")]
_Model = Annotated[Path, typer.Option("--model", metavar="MODEL", help="A parser's folder.")]
_Beam = Annotated[int, typer.Option(min=1, max=64, help="The width of the search; 1 is greedy.")]


@parser.command()
def train(
    questions: Annotated[
        list[Path], typer.Argument(metavar="QUESTIONS...", help="GQA questions with programs.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder to write.")],
    val: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Questions that choose the checkpoint.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A [parser] setting, such as steps=2000."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a parser and its question writer, sized to the number of questions."""
    from scenemill.recipe import overridden
    from scenemill.train.parser.files import train_on_files
    from scenemill.train.parser.settings import ParserTraining

    settings = overridden(ParserTraining(), overrides or (), "parser")
    print_figures(train_on_files(questions, val, settings, out), as_json)


@parser.command()
def test(questions: _Questions, model: _Model, beam: _Beam = 1, as_json: JsonFlag = False) -> None:
    """Score a parser and its question writer against a file's programs, in percent."""
    from scenemill.train.parser.file_scores import score_file
    from scenemill.train.parser.scoring import FAULTS

    figures = score_file(questions, model, beam)
    if as_json:
        print_json(figures)
        return
    errors = figures.pop("errors_by_operation")
    for part in ("new_wordings", "new_programs"):
        figures |= {f"{part}: {name}": value for name, value in figures.pop(part).items()}
    print_figures(figures, as_json=False)
    rows = [(operation, *counts.values()) for operation, counts in errors.items()]
    print_table("Errors", ["gold operation", "steps", *(f"wrong {f}" for f in FAULTS)], rows)


@parser.command()
def parse(
    questions: Annotated[
        Path,
        typer.Argument(metavar="QUESTIONS", help="A GQA question file, or a folder of shards."),
    ],
    model: _Model,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of Parquet shards.")],
    beam_flags: BeamFlags = None,
    beam: _Beam = 1,
    as_json: JsonFlag = False,
) -> None:
    """Parse a file of any size into Parquet shards. Run it again to go on after an interruption."""
    from scenemill.pipelines.parsing.questions import parse_file

    execution = execution_of(beam_flags)
    print_figures(parse_file(questions, model, out, execution, beam).manifest.figures, as_json)
