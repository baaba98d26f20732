"""`scenemill programs`."""

from pathlib import Path
from typing import Annotated

import typer

from scenemill.cli.output import Force, JsonFlag, print_figures


def programs(
    questions: Annotated[Path, typer.Argument(metavar="QUESTIONS", help="A GQA question file.")],
    out: Annotated[Path, typer.Option(metavar="FILE.jsonl", help="A line for each program.")],
    force: Force = False,
    as_json: JsonFlag = False,
) -> None:
    """Turn GQA's programs into scenemill's. Rejects go to FILE.rejects.jsonl."""
    from scenemill.pipelines.engine.execution import Execution
    from scenemill.pipelines.parsing.programs import convert_file

    print_figures(convert_file(questions, out, Execution(), force), as_json)
