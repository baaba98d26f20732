"""Results on stdout: a table for people, or one JSON object. Users' text is never markup."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a file that holds something else.")]
_SKIPPED_SHOWN = 8


def print_json(value: Mapping[str, Any]) -> None:
    """One object on one line."""
    print(json.dumps(value))


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A table whose cells wrap and are never cut."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(header, overflow="fold") for header in headers]
    table = Table(*columns, title=title or None, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(format_value, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 120
    console.print(table)


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    """Named values, in the form that was asked for."""
    if as_json:
        print_json(figures)
    else:
        print_table("", ["figure", "value"], figures.items())


def print_skipped(paths: Sequence[Path]) -> None:
    """Says how many files were of no use, and names the first few."""
    names = [path.name for path in paths[:_SKIPPED_SHOWN]] + ["…"] * (len(paths) > _SKIPPED_SHOWN)
    print(f"Files skipped: {len(paths):,}" + f" ({format_value(', '.join(names))})" * bool(paths))


def format_value(value: Any) -> str:
    """Numbers as people read them, and text without the codes that would steer a terminal."""
    if value is None:
        return "absent"
    if isinstance(value, float):
        return f"{value:,.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    if (text := str(value)).isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
