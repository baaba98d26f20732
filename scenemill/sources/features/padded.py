"""GQA's and CCO's layouts: HDF5 arrays padded to a number of boxes, and a JSON index."""

import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import batched, islice
from pathlib import Path

import h5py
import msgspec
import numpy as np
from msgspec import Raw, Struct

from scenemill.io.paths import local
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.regions import (
    ATTRIBUTE_LOGITS,
    BOXES,
    CLASS_DISTRIBUTIONS,
    FEATURES,
    Regions,
)
from scenemill.sources.archives import files_in, is_packed, open_binary
from scenemill.sources.features import source
from scenemill.sources.features.source import FeatureSource, Part, checked, plain_name
from scenemill.sources.json_records import JsonFormat
from scenemill.sources.walking import Skipped

SUFFIX = r"\.(h5|hdf5)$"
GQA_FILES, GQA_BOXES = 16, 100
_DATASETS = {
    FEATURES: "features",
    BOXES: "bboxes",
    CLASS_DISTRIBUTIONS: "all_scores",
    ATTRIBUTE_LOGITS: "attributes",
}


class _Entry(Struct, omit_defaults=True):
    """An image lies at `idx` of the numbered `file`, or at `index` of the only one."""

    width: int
    height: int
    boxes: int = msgspec.field(name="objectsNum")
    index: int | None = None
    idx: int | None = None
    file: int | None = None


_Row = tuple[int, str, _Entry]
_decode_entry = msgspec.json.Decoder(_Entry, strict=False).decode


def _parse_entry(key: str, raw: Raw) -> tuple[str, _Entry]:
    return key, _decode_entry(raw)


_INDEX = JsonFormat("an index of region features", "object", _parse_entry)


def open_index(index: Path) -> FeatureSource:
    """An index, with the HDF5 files beside it: those named like it, if there are such."""
    return _source({index: _own_arrays(index, _arrays_beside(index))})


def open_arrays(files: Sequence[Path]) -> FeatureSource:
    """HDF5 files, each with the index beside it. One of a numbered family stands for all of it."""
    indexed: dict[Path, Sequence[Path]] = {}
    for first in {path.parent: path for path in reversed(files)}.values():
        families = {_family(path) for path in files if path.parent == first.parent}
        arrays = [path for path in _arrays_beside(first) if _family(path) in families]
        indexes = [
            path for path in files_in(first.parent) if plain_name(path).endswith("info.json")
        ]
        indexes = [path for path in indexes if path.parent == first.parent]
        if len(indexes) > 1:
            indexes = [index for index in indexes if any(_names(index, path) for path in arrays)]
        owned = [path for index in indexes for path in _own_arrays(index, arrays)]
        if not indexes or len(owned) > len(set(owned)):
            raise InputError(
                f"{first}: needs one index beside it, such as gqa_objects_info.json or "
                f"sgg_info.json, and has {len(indexes)}; name the index itself"
            )
        indexed |= {index: _own_arrays(index, arrays) for index in indexes}
    return _source(dict(sorted(indexed.items())))


def _names(index: Path, arrays: Path) -> bool:
    return plain_name(index).startswith(f"{_family(arrays)}_")


def _own_arrays(index: Path, arrays: Sequence[Path]) -> Sequence[Path]:
    """Of several families that an index's name begins with, the longest is its own."""
    named = [path for path in arrays if _names(index, path)]
    longest = max(map(_family, named), key=len, default="")
    return [path for path in named if _family(path) == longest] or arrays


def _source(indexed: dict[Path, Sequence[Path]]) -> FeatureSource:
    files = {path: rows for item in indexed.items() for path, rows in _places(*item).items()}
    layout = "cco" if plain_name(next(iter(indexed))).startswith("sgg") else "gqa"
    skipped = Skipped()
    return FeatureSource(layout, [*indexed, *files], partial(_parts, files, skipped), "\n", skipped)


def _places(index: Path, arrays: Sequence[Path]) -> dict[Path, list[_Row]]:
    """The rows that an index names in each of its files."""
    if len(families := {_family(path) for path in arrays if _number(path) is not None}) > 1:
        named = " and ".join(f"{family}_*" for family in sorted(families))
        raise InputError(f"{index}: {named} lie beside it; name one of the files that it is for")
    rows: dict[Path, list[_Row]] = defaultdict(list)
    numbered = {_number(path): path for path in arrays}
    only = [path for path in arrays if len(arrays) == 1 or _number(path) is None]
    for image_id, entry in _INDEX.read_strictly(index):
        if entry.index is not None:
            if len(only) != 1:
                cause = f"is for one HDF5 file, and {len(only)} lie beside it; name that file"
                raise InputError(f"{index}: {cause}")
            rows[only[0]].append((entry.index, image_id, entry))
        elif entry.idx is None or entry.file is None:
            raise InputError(f"{index}: {image_id} has neither index, nor idx and file")
        elif entry.file not in numbered:
            raise InputError(
                f"{index}: {image_id} is in a file named *_{entry.file}.h5, which is not there"
            )
        else:
            rows[numbered[entry.file]].append((entry.idx, image_id, entry))
    return {path: sorted(rows[path]) for path in sorted(rows, key=lambda p: _number(p) or 0)}


def write_gqa(folder: Path, images: Iterable[Regions], count: int, most_boxes: int) -> None:
    """Writes `gqa_objects_{0..15}.h5` and `gqa_objects_info.json`."""
    index, stream, share = {}, iter(images), -(-count // GQA_FILES)
    for number in range(-(-count // share)):
        shape = (min(share, count - number * share), max(most_boxes, GQA_BOXES))
        entries = _write_arrays(folder / f"gqa_objects_{number}.h5", islice(stream, share), shape)
        for row, (image_id, entry) in enumerate(entries.items()):
            index[image_id] = msgspec.structs.replace(entry, idx=row, file=number)
    (folder / "gqa_objects_info.json").write_bytes(msgspec.json.encode(index))


def write_cco(folder: Path, images: Iterable[Regions], count: int, most_boxes: int) -> None:
    """Writes `sgg_features.h5` and `sgg_info.json`."""
    entries = _write_arrays(folder / "sgg_features.h5", images, (count, most_boxes))
    for row, entry in enumerate(entries.values()):
        entry.index = row
    (folder / "sgg_info.json").write_bytes(msgspec.json.encode(entries))


def _write_arrays(
    path: Path, images: Iterable[Regions], shape: tuple[int, int]
) -> dict[str, _Entry]:
    entries, datasets = {}, {}
    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        for row, image in enumerate(images):
            for name, array in image.arrays.items():
                if name not in datasets:
                    padded = (*shape, array.shape[1])
                    datasets[name] = file.create_dataset(_DATASETS[name], padded, array.dtype)
                datasets[name][row, : len(array)] = array
            entries[image.image_id] = _Entry(image.width, image.height, len(image.arrays[BOXES]))
    return entries


def _arrays_beside(path: Path) -> list[Path]:
    beside = (other for other in files_in(path.parent) if other.parent == path.parent)
    return [other for other in beside if re.search(SUFFIX, plain_name(other))]


def _family(path: Path) -> str:
    """The name, less its number and suffix."""
    return re.sub(r"(_\d+)?\.\w+$", "", plain_name(path))


def _number(path: Path) -> int | None:
    found = re.search(r"_(\d+)\.\w+$", plain_name(path))
    return int(found[1]) if found else None


def _parts(files: dict[Path, list[_Row]], skipped: Skipped) -> Iterator[Part]:
    unnamed = 0
    for path, rows in files.items():
        with _unpacked(path) as plain:
            with _datasets(plain, path) as datasets:
                size = sum(each.nbytes // max(len(each), 1) for each in datasets.values())
                unnamed += max(len(datasets[BOXES]) - len({row for row, _, _ in rows}), 0)
            skipped["rows that the index does not name"] = unnamed
            for batch in batched(rows, max(source.PART_BYTES // max(size, 1), 1)):
                yield partial(_read_rows, plain, path, batch)


def _read_rows(plain: Path, path: Path, rows: Sequence[_Row]) -> Iterator[Regions | Reject]:
    with _datasets(plain, path) as datasets:
        images, boxes = np.min([dataset.shape[:2] for dataset in datasets.values()], axis=0)
        box_bytes = sum(each.shape[2] * each.dtype.itemsize for each in datasets.values())
        for row, image_id, entry in rows:
            if not (0 <= row < images and 0 <= entry.boxes <= boxes):
                detail = f"row {row} of {images}, with {entry.boxes} boxes of {boxes}"
                yield Reject(path.name, image_id, "a place outside the arrays", detail)
            elif entry.boxes * box_bytes > source.MAX_IMAGE_BYTES:
                yield Reject(path.name, image_id, source.TOO_LARGE)
            else:
                arrays = {name: each[row, : entry.boxes] for name, each in datasets.items()}
                yield checked(path, Regions(image_id, entry.width, entry.height, arrays))


@contextmanager
def _datasets(plain: Path, path: Path) -> Iterator[dict[str, h5py.Dataset]]:
    """`path` is the file as the user knows it."""
    try:
        with h5py.File(local(plain), locking=False) as file:
            found = {name: file.get(key) for name, key in _DATASETS.items()}
            for name, dataset in found.items():
                usable = getattr(dataset, "ndim", 0) == 3 and dataset.dtype in source.FLOATS
                if not usable and (dataset is not None or name in (FEATURES, BOXES)):
                    wanted = f"{_DATASETS[name]!r} of floats, shaped (images, boxes, size)"
                    raise InputError(f"{path}: has no dataset {wanted}")
            yield {name: dataset for name, dataset in found.items() if dataset is not None}
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not readable as HDF5: {error}") from error


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """HDF5 is read by seeking, so a packed file is unpacked for as long as it is read."""
    if not is_packed(path):
        yield path
        return
    with tempfile.NamedTemporaryFile(suffix=".h5") as copy:
        with open_binary(path) as file:
            shutil.copyfileobj(file, copy, 1 << 20)
        copy.flush()
        yield Path(copy.name)
