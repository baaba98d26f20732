"""The `scenemill` command."""

import atexit
import functools
import gc
import io
import logging
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from scenemill import __version__
from scenemill.cli.ask import ask
from scenemill.cli.audit import audit
from scenemill.cli.download import download
from scenemill.cli.export import export
from scenemill.cli.extract import extract
from scenemill.cli.import_features import import_features
from scenemill.cli.init import init
from scenemill.cli.lemmatize import lemmatize
from scenemill.cli.merge import merge
from scenemill.cli.oracle import oracle
from scenemill.cli.output import format_value
from scenemill.cli.parser import parser
from scenemill.cli.perturb import perturb
from scenemill.cli.predict import predict
from scenemill.cli.programs import programs
from scenemill.cli.report import report
from scenemill.cli.run import run, status, verify
from scenemill.cli.sample import sample
from scenemill.cli.score import score
from scenemill.cli.show import show
from scenemill.cli.signals import ending_on_signals
from scenemill.cli.sweep import sweep
from scenemill.io.paths import as_path
from scenemill.schema.errors import describe_failure

COMMANDS: dict[str, Callable[..., None]] = {
    "init": init,
    "run": run,
    "status": status,
    "verify": verify,
    "download": download,
    "sample": sample,
    "audit": audit,
    "lemmatize": lemmatize,
    "programs": programs,
    "oracle": oracle,
    "extract": extract,
    "merge": merge,
    "show": show,
    "import": import_features,
    "export": export,
    "predict": predict,
    "perturb": perturb,
    "score": score,
    "ask": ask,
    "report": report,
    "sweep": sweep,
}


def _taking_urls(command: Callable[..., None]) -> Callable[..., None]:
    """typer makes a local path of every argument, `s3://` and all."""

    def located(value: Any) -> Any:
        if isinstance(value, list):
            return [located(item) for item in value]
        return as_path(value) if isinstance(value, Path) else value

    @functools.wraps(command)
    def call(**arguments: Any) -> None:
        command(**{name: located(value) for name, value in arguments.items()})

    return call


app = typer.Typer(
    help="From raw Visual Genome and GQA to scene vectors, programs and trained reasoners.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"scenemill {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for name, command in COMMANDS.items():
    app.command(name)(_taking_urls(command))
for subcommand in parser.registered_commands:
    assert subcommand.callback
    subcommand.callback = _taking_urls(subcommand.callback)
app.add_typer(parser, name="parser")


def main() -> None:
    """Runs a command. Bad input ends in one message and no traceback."""
    # Importing torch makes a million lasting objects. Walking them took a fifth of a short command.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    logging.getLogger().addHandler(logging.NullHandler())  # keeps libraries' logs off the screen
    if not sys.warnoptions:  # and their warnings, unless PYTHONWARNINGS asks for them
        warnings.simplefilter("ignore")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with ending_on_signals():
            app(prog_name="scenemill")
    except Exception as error:
        if (message := describe_failure(error)) is None:
            raise
        sys.exit(f"error: {format_value(message)}")
