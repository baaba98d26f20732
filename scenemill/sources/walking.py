"""Lists every file of a folder or an archive, so that each one can be accounted for."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from scenemill.io.paths import is_remote, listing
from scenemill.sources.archives import is_archive, is_hidden, member_sizes

Skipped = Counter[str]
"""How many files or records were passed over, by reason."""


def walk(source: Path, skipped: Skipped) -> Iterator[str]:
    """Yields the relative name of each file at any depth, in no order. Hidden ones are skipped."""
    if not source.is_dir():
        names = iter(member_sizes(source))
    else:
        names = iter(listing(source)) if is_remote(source) else _local(str(source), "", set())
    for name in names:
        if is_hidden(name):
            skipped["hidden files"] += 1
        else:
            yield name


def kind_of_file(name: str) -> str:
    """The reason under which a file of no use is counted, such as `.txt files`."""
    if is_archive(name):
        return "archives, which are read when named by themselves"
    suffix = posixpath.splitext(name)[1].lower()
    return (
        f"{suffix} files" if suffix[1:].isalnum() and len(suffix) < 10 else "files of no known kind"
    )


def _local(folder: str, prefix: str, above: set[tuple[int, int]]) -> Iterator[str]:
    """Follows links, but for one to a folder above. Unlike `os.walk`, it hides no error."""
    status = os.stat(folder)  # noqa: PTH116 (a Path for each entry would double the time)
    if (identity := (status.st_dev, status.st_ino)) in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                yield from _local(entry.path, f"{prefix}{entry.name}/", above | {identity})
            else:
                yield prefix + entry.name
