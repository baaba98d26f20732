"""`scenemill export`: a store in someone else's layout, or in one file."""

import gzip
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from scenemill.io.files import read_json
from scenemill.io.paths import is_remote
from scenemill.pipelines.features.export_notes import export_notes
from scenemill.pipelines.features.importing import SOURCE, SourceFormat
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError, describe_os_error
from scenemill.schema.regions import (
    ATTRIBUTE_IDS,
    ATTRIBUTE_LOGITS,
    ATTRIBUTE_SCORES,
    BOXES,
    CLASS_DISTRIBUTIONS,
    CLASS_IDS,
    CLASS_SCORES,
    DETECTIONS,
    DISTRIBUTIONS,
    FEATURES,
    NO_LABEL,
    Arrays,
    Regions,
)
from scenemill.schema.vocabulary import NULL, Vocabulary
from scenemill.sources.features.npz import write_npz
from scenemill.sources.features.padded import write_cco, write_gqa
from scenemill.sources.features.tsv import write_tsv
from scenemill.sources.features.vinvl import write_oscar
from scenemill.store.dataset import Figures
from scenemill.store.ownership import check_place, staging
from scenemill.store.scenes import HDF5, SceneStore
from scenemill.store.scenes.hdf5 import VECTORS
from scenemill.store.scenes.single_file import write_hdf5, write_parquet
from scenemill.store.verification import damaged_files

_FOLDERS = ("gqa", "cco", "npz", "mcan", "openvqa", "oscar")


def export_store(folder: Path, layout: str, out: Path, force: bool = False) -> Figures:
    """Writes `out`, which appears whole or not at all. A TSV named `.gz` is gzipped."""
    if is_remote(out):
        raise InputError(f"{out}: export writes to a local disk only; upload it from there")
    store = SceneStore(folder)
    _check(store, layout, out, force)
    with staging(out := out.absolute()) as scratch:
        _check_free(layout, out, force)  # another export may have finished meanwhile
        made = scratch / out.name
        if layout in _FOLDERS:
            made.mkdir()
        try:
            _write(store, layout, made)
        except OSError as error:  # a full disk's error names no file
            raise InputError(describe_os_error(error, out)) from error
        made.replace(out)
    return {"format": layout, "scenes": len(store), **export_notes(store, layout)}


def _check_free(layout: str, out: Path, force: bool) -> None:
    """Exports have no record of their own, so even one of ours is replaced only by force."""
    free = (
        out.is_dir() and not any(out.iterdir()) if layout in _FOLDERS else force and out.is_file()
    )
    if out.exists() and not free:
        how = "" if layout in _FOLDERS or out.is_dir() else ", give --force"
        raise InputError(f"{out}: exists already; remove it{how}, or name another")


def _check(store: SceneStore, layout: str, out: Path, force: bool) -> None:
    _check_free(layout, out, force)
    check_place(out, [store.folder])
    if not is_remote(store.folder) and out.resolve().is_relative_to(store.folder.resolve()):
        raise InputError(f"{out}: lies inside the store; name a place outside it")
    if _gzipped(out) and layout not in ("bottom-up", "lxmert"):
        raise InputError(f"{out}: only the TSV formats are gzipped; {layout} is read by seeking")
    if not store:
        raise InputError(f"{store.folder}: holds no scenes")
    # An export has no checksums, so damage that went into it would never be found.
    for path, fault in damaged_files(store.dataset.checksums((f"{HDF5}/",))).items():
        raise InputError(f"{path}: {fault}, so the store is damaged")


def _write(store: SceneStore, layout: str, out: Path) -> None:
    vocabulary = store.vocabulary if store.layout.vocabulary else None
    images = _with_progress(store)
    if layout == "hdf5":
        return write_hdf5(out, images, store.layout, vocabulary)
    if layout == "parquet":
        return write_parquet(out, images, vocabulary)
    symbols = vocabulary if store.layout.kind != "visual" else None
    labels = vocabulary if store.labelled else None
    if labels and layout in ("lxmert", "oscar"):
        images = (replace(each, arrays=_listed(each.arrays, labels, symbols)) for each in images)
    images = (replace(image, arrays=_arrays(image.arrays, layout, symbols)) for image in images)
    if layout in ("npz", "mcan", "openvqa"):
        return write_npz(out, images, layout)
    if layout == "oscar":
        return write_oscar(out, images, labels)
    if layout in ("gqa", "cco"):
        write = write_gqa if layout == "gqa" else write_cco
        return write(out, images, len(store), store.most_boxes)
    origin = store.folder / SOURCE
    newline = read_json(origin, SourceFormat).newline if origin.is_file() else "\n"
    # The lightest level: on base64, the default is several times slower and saves little.
    with gzip.GzipFile(out, "wb", 1, mtime=0) if _gzipped(out) else out.open("wb") as file:
        return write_tsv(file, images, layout, newline)  # type: ignore[arg-type]


def _with_progress(store: SceneStore) -> Iterator[Regions]:
    with progress_bar("export", len(store)) as show:
        for done, image in enumerate(store.regions()):
            show(done)
            yield image


def _arrays(stored: Arrays, layout: str, symbols: Vocabulary | None) -> Arrays:
    """What the source had, if it did; else what follows from the vectors. Floats are widened."""
    arrays = {BOXES: stored[BOXES], FEATURES: stored.get(FEATURES, stored[VECTORS])}
    if layout in ("lxmert", "oscar"):
        count = len(stored[BOXES])
        blanks = zip(DETECTIONS, (NO_LABEL, 0.0) * 2, strict=True)
        arrays |= {name: stored.get(name, np.full(count, blank)) for name, blank in blanks}
    elif layout == "cco" and all(name in stored for name in DISTRIBUTIONS):
        arrays |= {name: stored[name] for name in DISTRIBUTIONS}
    elif layout == "cco" and symbols:
        arrays |= _distributions(stored[VECTORS], symbols)
    return {
        name: a.astype(np.promote_types(a.dtype, "f4")) if a.dtype.kind == "f" else a
        for name, a in arrays.items()
    }


def _listed(stored: Arrays, labels: Vocabulary, symbols: Vocabulary | None) -> Arrays:
    """Keeps ids within published lists, after whose end the reserved labels lie.

    Such a box gets its likeliest listed label, or if that is not known, id 0 with confidence 0.
    """
    arrays = dict(stored)
    for ids, scores, first, listed in (
        (CLASS_IDS, CLASS_SCORES, 0, labels.classes.listed),
        (ATTRIBUTE_IDS, ATTRIBUTE_SCORES, len(labels.classes), labels.attributes.listed),
    ):
        if (past := stored[ids] >= listed).any():
            known = symbols and listed
            part = stored[VECTORS][:, first : first + listed] if known else np.zeros((len(past), 1))
            arrays[ids] = np.where(past, part.argmax(1), stored[ids])
            arrays[scores] = np.where(past, part.max(1), stored[scores]).astype(np.float32)
    return arrays


def _distributions(vectors: np.ndarray, vocabulary: Vocabulary) -> Arrays:
    """The mass that attributes lack goes to NULL, or CCO's softmax would inflate the others."""
    classes, attributes = np.split(vectors.astype(np.float32), [len(vocabulary.classes)], axis=1)
    attributes[:, vocabulary.attributes.columns[NULL]] += (1 - attributes.sum(1)).clip(0)
    logits = np.log(attributes.clip(np.finfo(np.float32).tiny))
    return {CLASS_DISTRIBUTIONS: classes, ATTRIBUTE_LOGITS: logits}


def _gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
