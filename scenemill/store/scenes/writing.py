"""Writes a scene store: its description, and its shards."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from scenemill.io.files import read_json, write_json
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.image import SourceImage
from scenemill.schema.regions import BOXES, FEATURES, Arrays, Regions
from scenemill.schema.scene import Scene, SceneKind
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.dataset import Figures
from scenemill.store.provenance import Provenance, SceneLayout
from scenemill.store.scenes import HDF5, LABELLED, LAYOUT, PARQUET
from scenemill.store.scenes.hdf5 import (
    RELATIONS,
    SCORES,
    VECTORS,
    join,
    write_shard,
)
from scenemill.store.scenes.parquet import TABULATED, box_table, box_writer, write_boxes
from scenemill.store.scenes.symbols import (
    likeliest,
    top_form,
)
from scenemill.store.shards import ShardWriter, finished_shards, sorted_by_unique_key
from scenemill.store.tables import IMAGES, VOCABULARY


def describe_store(
    folder: Path,
    kind: SceneKind,
    size: int,
    vocabulary: Vocabulary | None,
    labelled: bool = False,
    provenance: Provenance | None = None,
) -> None:
    """Writes what makes a store readable on its own, unless it is there already.

    `labelled` says that the label ids beside visual vectors are columns of `vocabulary`.
    """
    layout = SceneLayout(kind, size, vocabulary.digest if vocabulary else "", provenance or {})
    marks = {LABELLED: True} if labelled and kind == "visual" else {}
    if not (begun_in_format_1(folder) and finished_shards(folder)):
        _write_if_changed(folder / LAYOUT, msgspec.to_builtins(layout) | marks)
    if vocabulary:
        _write_if_changed(folder / VOCABULARY, vocabulary)


def begun_in_format_1(folder: Path) -> bool:
    """Such a store keeps its float16 in Parquet, so that all its shards have one schema."""
    with suppress(InputError, FileNotFoundError):
        return read_json(folder / LAYOUT, SceneLayout).provenance is None
    return False


def store_figures(folder: Path, rows: Mapping[str, int], counts: Mapping[str, int]) -> Figures:
    """The headline figures of a store, from the totals of its receipts."""
    size = read_json(folder / LAYOUT, SceneLayout).size
    return {"scenes": rows[HDF5], "boxes": counts["boxes"], "vector size": size}


def write_results(
    writer: ShardWriter,
    results: Sequence[Scene | Reject],
    sources: Sequence[SourceImage],
    parquet: bool,
    vocabulary: Vocabulary | None,
    top_k: int | None,
    visual: bool,
    rounded: bool = True,
) -> None:
    """Writes and counts one shard of scenes and rejects, with the images that they came from."""
    scenes = [each for each in results if isinstance(each, Scene)]
    writer.rejects += [each for each in results if isinstance(each, Reject)]
    writer.count("images", len(results))
    writer.counts["boxes"] += sum(len(scene.boxes) for scene in scenes)
    write_scenes(writer, scenes, parquet, vocabulary, top_k, visual, rounded)
    write_sources(writer, sources)


def write_scenes(
    writer: ShardWriter,
    scenes: Sequence[Scene],
    parquet: bool = True,
    vocabulary: Vocabulary | None = None,
    top_k: int | None = None,
    visual: bool = False,
    rounded: bool = True,
) -> None:
    """Writes one shard, with its vectors and any features `rounded` to float16.

    With a `vocabulary`, each box's likeliest labels are written too. Unless they are `visual`, the
    vectors' columns must follow it, and `top_k` keeps only that many classes and attributes.
    """
    related = any(len(scene.relations) for scene in scenes)
    images = []

    def stored(array: np.ndarray) -> np.ndarray:
        return array.astype(np.float16, copy=False) if rounded else array

    for scene in sorted_by_unique_key(scenes, "image_id", "scenes"):
        vectors = stored(scene.vectors)
        arrays: Arrays = {
            BOXES: scene.boxes.astype(np.float32, copy=False),
            SCORES: scene.scores.astype(np.float32, copy=False),
            **({RELATIONS: scene.relations.astype(np.int32)} if related else {}),
        }
        if vocabulary and not visual:
            arrays |= top_form(vectors, vocabulary, top_k) if top_k else {VECTORS: vectors}
            if scene.features is not None:
                arrays[FEATURES] = stored(scene.features)
        else:
            arrays[VECTORS] = vectors
        if vocabulary:
            arrays |= scene.likeliest or likeliest(vectors, vocabulary)
        images.append(Regions(scene.image_id, scene.width, scene.height, arrays))
    write_regions(writer, images, TABULATED if parquet else (), vocabulary)


def symbolic_arrays(vectors: np.ndarray, vocabulary: Vocabulary, top_k: int | None) -> Arrays:
    """What a store keeps of symbolic vectors: them or their top-k form, and the best labels."""
    kept = top_form(vectors, vocabulary, top_k) if top_k else {VECTORS: vectors}
    return kept | likeliest(vectors, vocabulary)


def write_regions(
    writer: ShardWriter,
    images: Sequence[Regions],
    tabulated: Collection[str],
    vocabulary: Vocabulary | None,
) -> None:
    """Writes one shard of arrays as they are, sorted by id, and notes the order they came in.

    The arrays that `tabulated` names go into Parquet too.
    """
    if not images:
        return
    positions = {image.image_id: position for position, image in enumerate(images)}
    images = sorted_by_unique_key(images, "image_id", "scenes")
    path = writer.file(HDF5, ".h5", len(images))
    write_shard(path, images, [positions[image.image_id] for image in images])
    if tabulated:
        table = box_table(join(images, tabulated), vocabulary, begun_in_format_1(writer.folder))
        with box_writer(writer.file(PARQUET, ".parquet", len(table)), table.schema) as file:
            write_boxes(file, table)


def write_sources(writer: ShardWriter, sources: Sequence[SourceImage]) -> None:
    """Writes the table of the images that a shard's scenes and rejects were made from."""
    if sources:
        writer.write_records(IMAGES, sources, SourceImage, "image_id")


def _write_if_changed(path: Path, value: object) -> None:
    with suppress(InputError, FileNotFoundError):
        if msgspec.json.encode(read_json(path, object)) == msgspec.json.encode(value):
            return
    write_json(path, value)
