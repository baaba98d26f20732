"""Checks files against the checksums in their manifests."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scenemill.io.files import sha256
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.store.dataset import MANIFEST, Dataset


def damaged_files(expected: dict[Path, str]) -> dict[str, str]:
    """What is wrong with each file that lacks its expected SHA-256."""
    faults = {}
    with ThreadPoolExecutor() as pool, progress_bar("verify", len(expected)) as show:
        actual = pool.map(lambda path: sha256(path) if path.is_file() else None, expected)
        for done, (path, found) in enumerate(zip(expected, actual, strict=True)):
            if found != expected[path]:
                faults[str(path)] = "wrong checksum" if found else "missing"
            show(done)
    return dict(sorted(faults.items()))


def require_intact(folder: Path, *prefixes: str) -> None:
    """Raises InputError if a file whose name begins so is not the one that the manifest lists.

    A folder without a manifest has no checksums.
    """
    files = Dataset.open(folder).checksums(prefixes) if (folder / MANIFEST).is_file() else {}
    if faults := damaged_files(files):
        raise InputError(describe_damage(faults))


def describe_damage(faults: dict[str, str]) -> str:
    """Names the first fault, and the way out."""
    path, fault = next(iter(faults.items()))
    others = f", and {len(faults) - 1} more files are damaged" * (len(faults) > 1)
    return f"{path}: {fault}{others}; delete what is damaged, and `scenemill run` makes it again"
