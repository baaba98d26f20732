"""Small HTML tables, for notebooks. All text is escaped."""

from collections.abc import Sequence
from html import escape

_MOST_ROWS = 20


def html_table(
    title: str, headers: Sequence[str], rows: Sequence[Sequence[object]], total: int = 0
) -> str:
    """A table of the first rows. `total` counts all of them, if only some are given."""
    shown = rows[:_MOST_ROWS]
    lines = ["".join(f"<th>{escape(header)}</th>" for header in headers)]
    lines += ["".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in shown]
    if more := max(total, len(rows)) - len(shown):
        lines.append(f"<td>and {more:,} more</td>")
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    # These classes keep a notebook from reading dollar signs as mathematics.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<caption>{escape(title)}</caption>{body}</table>"
