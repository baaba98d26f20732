"""Checks the files of a run, or of one data set, against their manifests."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scenemill.pipelines.run_folder import RESULTS, RunFolder
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.store.dataset import MANIFEST, Dataset
from scenemill.store.files import sha256


def verify_folder(folder: Path) -> tuple[int, dict[str, str]]:
    """How many files were checked, and what is wrong with each damaged one."""
    expected = _expected_checksums(folder)
    faults = {}
    with ThreadPoolExecutor() as pool, progress_bar("verify", len(expected)) as show:
        actual = pool.map(lambda path: sha256(path) if path.is_file() else None, expected)
        for done, (path, found) in enumerate(zip(expected, actual, strict=True)):
            if found != expected[path]:
                faults[str(path)] = "wrong checksum" if found else "missing"
            show(done)
    return len(expected), faults


def _expected_checksums(folder: Path) -> dict[Path, str]:
    if (folder / MANIFEST).exists():
        datasets = {"": Dataset.open(folder)}
    else:
        run = RunFolder(folder)
        datasets = {stage: run.output(stage) for stage in run.stages}
    if not datasets:
        raise InputError(f"{folder}: neither a run nor a finished data set")
    expected = {
        dataset.folder / name: record.sha256
        for dataset in datasets.values()
        for name, record in dataset.manifest.files.items()
    }
    if evaluation := datasets.get("evaluate"):
        expected |= {folder / name: evaluation.manifest.files[name].sha256 for name in RESULTS}
    return expected
