"""Tells the layout of a feature file, or of a folder or archive of them."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from scenemill.schema.errors import InputError
from scenemill.sources.archives import container, is_archive, member_sizes, open_binary
from scenemill.sources.features import npz, padded, tsv, vinvl
from scenemill.sources.features.source import FeatureSource, plain_name
from scenemill.sources.walking import Skipped, kind_of_file, walk


def _open_lines(files: Sequence[Path]) -> FeatureSource:
    return (vinvl.open_vinvl if any(map(vinvl.is_vinvl, files)) else tsv.open_tsv)(files)


READERS: dict[str, tuple[str, Callable[[Sequence[Path]], FeatureSource]]] = {
    "TSV": (r"\.tsv", _open_lines),  # anywhere in the name, for parts such as train.tsv.0
    "npz": (r"\.npz$", npz.open_npz),
    "HDF5": (padded.SUFFIX, padded.open_arrays),
}
"""For each kind of file: a pattern in its name, and what opens one, or all those of a folder."""

_HDF5_SIGNATURE = b"\x89HDF"


def open_features(path: Path) -> FeatureSource:
    """`path` is a feature file, or the index of HDF5 files; or a folder or archive of such."""
    path = path.absolute()
    if path.is_dir() or (container(path) == path and is_archive(path)):
        return _open_folder(path)
    if plain_name(path).endswith(".json"):
        return padded.open_index(path)
    kind = _kind_by_name(path) or _kind_by_content(path)
    return READERS[kind][1]([path])


def _open_folder(folder: Path) -> FeatureSource:
    skipped = Skipped()
    files = _files(folder, skipped)
    found: dict[str, list[Path]] = {}
    for path in files:
        if kind := _kind_by_name(path):
            found.setdefault(kind, []).append(path)
    if not found:
        raise InputError(f"{folder}: holds no feature files ({', '.join(READERS)})")
    if len(found) > 1:
        raise InputError(f"{folder}: holds {' and '.join(found)} files; name the one to import")
    [(kind, named)] = found.items()
    source = READERS[kind][1](named)
    skipped.update(kind_of_file(path.name) for path in set(files) - set(source.files))
    source.skipped.update(skipped)
    return source


def _files(folder: Path, skipped: Skipped) -> list[Path]:
    """The files of a folder and of its archives. Subfolders count if it has no features."""
    names = sorted(walk(folder, skipped))
    if not folder.is_dir():
        return [folder / name for name in names]
    files = _unpacked([folder / name for name in names if "/" not in name], skipped)
    deeper = [folder / name for name in names if "/" in name]
    if not any(map(_kind_by_name, files)):
        return files + _unpacked(deeper, skipped)
    skipped["files in subfolders"] += len(deeper)
    return files


def _unpacked(paths: list[Path], skipped: Skipped) -> list[Path]:
    """Puts each archive's files in its place, less those that were unpacked beside it."""
    plain = {path.name: path for path in paths if not is_archive(path)}
    files = [path for path in paths if not is_archive(path)]
    for archive in filter(is_archive, paths):
        for name in sorted(walk(archive, skipped)):
            copy = plain.get(name.rpartition("/")[2])
            if copy and copy.stat().st_size == member_sizes(archive)[name]:
                skipped["packed files that also lie unpacked"] += 1
            else:
                files.append(archive / name)
    return files


def _kind_by_name(path: Path) -> str | None:
    name = plain_name(path)
    return next((kind for kind, (pattern, _) in READERS.items() if re.search(pattern, name)), None)


def _kind_by_content(path: Path) -> str:
    with open_binary(path) as file:
        return "HDF5" if file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE else "TSV"
