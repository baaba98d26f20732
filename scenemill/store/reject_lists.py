"""The rejects of a command that writes one file: `FILE.rejects.jsonl`, beside it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from scenemill.io.files import move_into_place
from scenemill.schema.errors import Reject
from scenemill.store.ownership import check_output_file, lines_of


def rejects_path(out: Path) -> Path:
    """Where the rejects of `out` are listed, if there are any."""
    return out.with_suffix(".rejects.jsonl")


@contextmanager
def listing_rejects(
    out: Path, scratch: Path, force: bool
) -> Iterator[Callable[[Sequence[Reject]], object]]:
    """Yields a function that adds rejects. If the block ends well, they replace any old list."""
    check_output_file(path := rejects_path(out), lines_of(Reject), force=force)
    with (listed := scratch / "rejects.jsonl").open("wb") as file:
        yield lambda rejects: file.write(msgspec.json.Encoder().encode_lines(rejects))
    if listed.stat().st_size:
        move_into_place(listed, path)
    else:
        path.unlink(missing_ok=True)
