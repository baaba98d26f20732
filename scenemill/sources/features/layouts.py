"""Tells the layout of a feature file, or of a folder or zip of them."""

import re
from collections.abc import Sequence
from pathlib import Path

from scenemill.schema.errors import InputError
from scenemill.sources.archives import is_zip, members, open_binary
from scenemill.sources.features.npz import open_npz
from scenemill.sources.features.padded import open_padded
from scenemill.sources.features.source import FeatureSource, plain_name
from scenemill.sources.features.tsv import open_tsv

_HDF5_SIGNATURE = b"\x89HDF"


def open_features(path: Path) -> FeatureSource:
    """`path` is a TSV, an npz, an HDF5 file or its index; or a folder or zip that holds such."""
    path = path.absolute()
    if path.is_dir() or (is_zip(path) and path.is_file()):
        return _open_folder(path)
    if plain_name(path).endswith(".npz") and path.is_file():
        return open_npz([path])
    with open_binary(path) as file:
        start = file.read(len(_HDF5_SIGNATURE))
    if plain_name(path).endswith(".json"):
        arrays = _arrays(_files(path.parent))
        family = [other for other in arrays if plain_name(path).startswith(_family(other))]
        return open_padded(path, family or arrays)
    if start == _HDF5_SIGNATURE:
        beside = _files(path.parent)
        family = [other for other in _arrays(beside) if _family(other) == _family(path)]
        return open_padded(_index(path, beside), family or [path])
    return open_tsv([path])


def _open_folder(folder: Path) -> FeatureSource:
    files = _files(folder)
    tables = [path for path in files if ".tsv" in plain_name(path)]
    archives = [path for path in files if plain_name(path).endswith(".npz")]
    arrays = _arrays(files)
    kinds = [kind for kind, of in (("TSV", tables), ("npz", archives), ("HDF5", arrays)) if of]
    if not kinds:
        raise InputError(f"{folder}: holds no TSV, npz or HDF5 files")
    if len(kinds) > 1:
        raise InputError(f"{folder}: holds {' and '.join(kinds)} files; name the one to import")
    if arrays:
        return open_padded(_index(folder, files), arrays)
    return open_tsv(tables) if tables else open_npz(archives)


def _files(folder: Path) -> list[Path]:
    if is_zip(folder) and folder.is_file():
        return [folder / name for name in sorted(members(folder))]
    return sorted(folder.glob("[!.]*"))


def _arrays(files: Sequence[Path]) -> list[Path]:
    return [path for path in files if plain_name(path).endswith((".h5", ".hdf5"))]


def _family(path: Path) -> str:
    """The name, less its number and suffix."""
    return re.sub(r"(_\d+)?\.\w+$", "", plain_name(path))


def _index(named: Path, files: Sequence[Path]) -> Path:
    found = [path for path in files if plain_name(path).endswith("info.json")]
    if len(found) != 1:
        raise InputError(
            f"{named}: needs one index beside its arrays, such as gqa_objects_info.json or "
            f"sgg_info.json, and has {len(found)}; name the index itself"
        )
    return found[0]
