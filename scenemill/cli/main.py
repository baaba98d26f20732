"""The `scenemill` command."""

import logging
import sys

import typer

from scenemill.cli.audit import audit
from scenemill.cli.init import init
from scenemill.cli.lemmatize import lemmatize
from scenemill.cli.oracle import oracle
from scenemill.cli.output import format_value
from scenemill.cli.programs import programs
from scenemill.cli.run import run, status, verify
from scenemill.cli.sample import sample
from scenemill.cli.score import score
from scenemill.schema.errors import InputError

app = typer.Typer(
    help="From raw Visual Genome and GQA to scene vectors, programs and trained reasoners.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (init, run, status, verify, sample, audit, programs, score):
    app.command()(command)
app.command()(lemmatize)
app.command()(oracle)


def main() -> None:
    """Runs a command. Bad input ends in one message and no traceback."""
    logging.getLogger().addHandler(logging.NullHandler())  # keeps libraries' logs off the screen
    try:
        app()
    except InputError as error:
        sys.exit(f"error: {format_value(error)}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {format_value(place + (error.strerror or str(error)))}")
