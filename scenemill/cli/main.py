"""The `scenemill` command."""

import sys

import typer

from scenemill.cli.lemmatize import lemmatize
from scenemill.cli.oracle import oracle
from scenemill.cli.output import format_value
from scenemill.cli.sample import sample
from scenemill.schema.errors import InputError

app = typer.Typer(
    help="From raw Visual Genome and GQA to scene vectors, programs and trained reasoners.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(sample)
app.command()(lemmatize)
app.command()(oracle)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    """Runs a command. Bad input ends in one message and no traceback."""
    try:
        app()
    except InputError as error:
        sys.exit(f"error: {format_value(error)}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {format_value(place + (error.strerror or str(error)))}")
