"""A whole store as one HDF5 or Parquet file, with the names that a shard uses."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import batched
from pathlib import Path

import h5py
import numpy as np

from scenemill.schema.regions import BOXES, DETECTIONS, FEATURES, Arrays, Regions
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.provenance import SceneLayout
from scenemill.store.scenes.hdf5 import (
    OFFSETS,
    RELATION_OFFSETS,
    RELATIONS,
    SCORES,
    VECTORS,
    join,
)
from scenemill.store.scenes.parquet import box_table, box_writer, write_boxes

IMAGES_AT_ONCE = 256
_WRITTEN = (BOXES, SCORES, VECTORS, FEATURES, RELATIONS, *DETECTIONS)
_CHUNK_BYTES = 1 << 17


def write_hdf5(
    path: Path, images: Iterable[Regions], layout: SceneLayout, vocabulary: Vocabulary | None
) -> None:
    """The layout becomes the file's attributes, and the labels two lists of names."""
    # No chunk cache: HDF5 crashes the process if the disk is full when it empties one.
    with path.open("w+b") as raw, h5py.File(raw, "w", rdcc_nbytes=0) as file:
        file.attrs.update(kind=layout.kind, size=layout.size, vocabulary=layout.vocabulary)
        if vocabulary:
            file["class_names"] = vocabulary.classes.names
            file["attribute_names"] = vocabulary.attributes.names
        for arrays in _batches(images):
            for name, array in arrays.items():
                _append(file, name, array)


def write_parquet(path: Path, images: Iterable[Regions], vocabulary: Vocabulary | None) -> None:
    """A row for each box, with dense vectors."""
    with ExitStack() as stack:
        writer = None
        for arrays in _batches(images):
            table = box_table(arrays, vocabulary)
            writer = writer or stack.enter_context(box_writer(path, table.schema))
            write_boxes(writer, table)


def _batches(images: Iterable[Regions]) -> Iterator[Arrays]:
    # A shard without relations has no dataset of them, but the next may.
    unrelated: Arrays = {RELATIONS: np.empty((0, 3), np.int32)}
    for batch in batched(images, IMAGES_AT_ONCE):
        yield join([replace(image, arrays=unrelated | image.arrays) for image in batch], _WRITTEN)


def _append(file: h5py.File, name: str, array: np.ndarray) -> None:
    if name not in file:
        row = array.shape[1:]
        rows = max(_CHUNK_BYTES // (array.itemsize * int(np.prod(row))), 1)
        file.create_dataset(name, data=array, maxshape=(None, *row), chunks=(rows, *row))
        return
    dataset = file[name]
    if name in (OFFSETS, RELATION_OFFSETS):
        array = array[1:] + dataset[-1]
    end = len(dataset)
    dataset.resize(end + len(array), axis=0)
    dataset[end:] = array
