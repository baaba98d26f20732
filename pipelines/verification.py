"""Checks the files of a run, or of one data set, against their manifests."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scenemill.locations import as_path
from scenemill.pipelines.run_folder import RESULTS, RunFolder
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.store.dataset import MANIFEST, Dataset
from scenemill.store.files import sha256


def verify_folder(folder: Path) -> tuple[int, dict[str, str]]:
    """How many files were checked, and what is wrong with each damaged one."""
    expected = _expected_checksums(as_path(folder))
    return len(expected), damaged_files(expected)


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


def describe_damage(faults: dict[str, str]) -> str:
    """Names the first fault, and the way out."""
    path, fault = next(iter(faults.items()))
    others = f", and {len(faults) - 1} more files are damaged" * (len(faults) > 1)
    return f"{path}: {fault}{others}; delete what is damaged, and `scenemill run` makes it again"


def _expected_checksums(folder: Path) -> dict[Path, str]:
    if (folder / MANIFEST).exists():
        datasets = {"": Dataset.open(folder)}
    else:
        run = RunFolder(folder)
        datasets = {stage: run.output(stage) for stage in run.stages}
    if not datasets:
        raise InputError(f"{folder}: neither a run nor a finished data set")
    expected = {p: value for data in datasets.values() for p, value in data.checksums().items()}
    for stage in RESULTS.keys() & datasets.keys():
        files = datasets[stage].manifest.files
        expected |= {folder / name: files[name].sha256 for name in RESULTS[stage]}
    return expected
