"""Progress, as bars on a terminal and as lines in a log. It goes to stderr, apart from results."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_SECONDS = 60

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def root_log_muted() -> Iterator[None]:
    """For importing Beam, which warns of optional parts and so sets up the caller's logging."""
    logging.getLogger().addHandler(handler := logging.NullHandler())
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.getLogger().removeHandler(handler)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Yields `show(done, note="")`. A bar goes when done; a log gets a line a minute."""
    if not console.is_terminal:
        yield _Log(title, total).show
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(title, total=total, note="")
        yield lambda done, note="": bar.update(task, completed=done, note=note)


class _Log:
    def __init__(self, title: str, total: int) -> None:
        self.title, self.total = title, total
        self.logged_at = time.monotonic()
        self.first: tuple[float, int] | None = None  # resumed work does not begin at zero

    def show(self, done: int, note: str = "") -> None:
        now = time.monotonic()
        began, before = self.first = self.first or (now, done)
        if now - self.logged_at < LOG_SECONDS:
            return
        self.logged_at = now
        parts = [f"{self.title} {done:,}/{self.total:,}", note]
        if done > before:
            seconds = (now - began) * (self.total - done) / (done - before)
            parts.append(f"{timedelta(seconds=round(seconds))} left")
        console.print(f"{', '.join(filter(None, parts))} ...")
