"""Scenes as a table with a row for each box, for Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scenemill.io.paths import local
from scenemill.schema.regions import (
    ATTRIBUTE_IDS,
    ATTRIBUTE_SCORES,
    BOXES,
    CLASS_IDS,
    CLASS_SCORES,
    DETECTIONS,
    FEATURES,
    Arrays,
)
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.scenes.hdf5 import HEIGHT, IMAGE_ID, OFFSETS, SCORES, VECTORS, WIDTH
from scenemill.store.scenes.symbols import TOP_COLUMNS, TOP_MASS, TOP_VALUES

_LISTS = {VECTORS: "vector"} | {n: n for n in (TOP_COLUMNS, TOP_VALUES, TOP_MASS, FEATURES)}
TABULATED = frozenset((BOXES, SCORES, *DETECTIONS, *_LISTS))
"""The arrays that have columns."""
GROUP_BYTES = 8 << 20


def box_table(arrays: Arrays, vocabulary: Vocabulary | None, halves: bool = False) -> pa.Table:
    """From a shard's datasets. Detections among them become columns of names and scores.

    Spark opens no file that has float16, so that is widened, unless `halves` keeps it.
    """
    if not halves:
        arrays = {name: _widened(array) for name, array in arrays.items()}
    offsets = arrays[OFFSETS]
    image = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    columns = {
        IMAGE_ID: pa.array(arrays[IMAGE_ID], pa.string()).take(image),
        WIDTH: arrays[WIDTH][image],
        HEIGHT: arrays[HEIGHT][image],
        "box": (np.arange(len(image)) - offsets[image]).astype(np.int32),
        **dict(zip(("x0", "y0", "x1", "y1"), arrays[BOXES].T, strict=True)),
        "score": arrays[SCORES],
    }
    if vocabulary and CLASS_IDS in arrays:
        for name, labels, ids, scores in (
            ("class", vocabulary.classes, arrays[CLASS_IDS], arrays[CLASS_SCORES]),
            ("attribute", vocabulary.attributes, arrays[ATTRIBUTE_IDS], arrays[ATTRIBUTE_SCORES]),
        ):
            columns[f"{name}_name"] = pa.array(labels.names).take(pa.array(ids, mask=scores == 0))
            columns[f"{name}_score"] = scores
    for name, column in _LISTS.items():
        if (rows := arrays.get(name)) is not None:
            columns[column] = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
    return pa.table(columns)


def tabulated_in(path: Path) -> set[str]:
    """The arrays that a shard's Parquet file has columns for."""
    columns = pq.read_schema(local(path)).names
    lists = {name for name, column in _LISTS.items() if column in columns}
    return {BOXES, SCORES, *lists, *(DETECTIONS if "class_name" in columns else ())}


def box_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """A writer of such tables. Vectors get no dictionary or statistics, which only cost time."""
    text = [field.name for field in schema if pa.types.is_string(field.type)]
    flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
    return pq.ParquetWriter(
        path, schema, compression="zstd", use_dictionary=text, write_statistics=flat
    )


def write_boxes(writer: pq.ParquetWriter, table: pa.Table) -> None:
    """In small row groups, since pyarrow takes seven times a group's size to encode it."""
    writer.write_table(table, row_group_size=GROUP_BYTES * len(table) // (table.nbytes + 1) + 1)


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if array.dtype == np.float16 else array
