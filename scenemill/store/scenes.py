"""The scene store: HDF5 shards for reading by image id, and the same boxes in Parquet."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from scenemill.schema.errors import InputError
from scenemill.schema.scene import Scene, SceneKind
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.dataset import Dataset
from scenemill.store.files import read_json, write_json
from scenemill.store.shards import ShardWriter, sorted_by_unique_key
from scenemill.store.tables import VOCABULARY

HDF5 = "hdf5"
PARQUET = "parquet"
LAYOUT = "scenes.json"


class SceneLayout(Struct, frozen=True):
    """What a store's vectors are, and the digest of the vocabulary that their columns follow."""

    kind: SceneKind
    size: int
    vocabulary: str


def describe_store(folder: Path, kind: SceneKind, size: int, vocabulary: Vocabulary) -> None:
    """Writes what makes a store readable on its own."""
    write_json(folder / LAYOUT, SceneLayout(kind, size, vocabulary.digest))
    write_json(folder / VOCABULARY, vocabulary)


def write_scenes(writer: ShardWriter, scenes: Sequence[Scene], parquet: bool = True) -> None:
    """Writes one shard, with its vectors in float16."""
    if not scenes:
        return
    scenes = sorted_by_unique_key(scenes, "image_id", "scenes")
    ids = [scene.image_id for scene in scenes]
    per_image = {
        "width": np.array([scene.width for scene in scenes], np.int32),
        "height": np.array([scene.height for scene in scenes], np.int32),
        "offsets": np.cumsum([0, *(len(scene.boxes) for scene in scenes)], dtype=np.int64),
        "relation_offsets": np.cumsum([0, *(len(scene.relations) for scene in scenes)]),
        "relations": np.concatenate([scene.relations for scene in scenes], dtype=np.int32),
    }
    per_box = {
        "boxes": np.concatenate([scene.boxes for scene in scenes], dtype=np.float32),
        "scores": np.concatenate([scene.scores for scene in scenes], dtype=np.float32),
        "vectors": np.concatenate([scene.vectors for scene in scenes], dtype=np.float16),
    }
    with h5py.File(writer.file(HDF5, ".h5", len(scenes)), "w") as file:
        file.create_dataset("image_id", data=ids, dtype=h5py.string_dtype())
        for name, array in (per_image | per_box).items():
            file[name] = array
    if parquet:
        table = _box_table(ids, per_image | per_box)
        path = writer.file(PARQUET, ".parquet", len(table))
        pq.write_table(table, path, compression="zstd", use_dictionary=["image_id"])


def _box_table(ids: list[str], arrays: dict[str, np.ndarray]) -> pa.Table:
    offsets, vectors = arrays["offsets"], arrays["vectors"]
    image = np.repeat(np.arange(len(ids)), np.diff(offsets))
    return pa.table(
        {
            "image_id": pa.array(ids).take(image),
            "width": arrays["width"][image],
            "height": arrays["height"][image],
            "box": (np.arange(len(image)) - offsets[image]).astype(np.int32),
            **dict(zip(("x0", "y0", "x1", "y1"), arrays["boxes"].T, strict=True)),
            "score": arrays["scores"],
            "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
        }
    )


class SceneStore(Mapping[str, Scene]):
    """Scenes by image id, read from disk as they are asked for. Safe in DataLoader workers."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        dataset = Dataset.open(self.folder)
        if LAYOUT not in dataset.manifest.files:
            raise InputError(f"{folder}: not a scene store")
        if missing := dataset.missing_files():
            raise InputError(f"{self.folder / missing[0]}: missing, or not of its recorded size")
        self.layout = read_json(self.folder / LAYOUT, SceneLayout)
        self._shards = [_Shard(path) for path in dataset.paths(HDF5, ".h5")]
        self._places = {
            image_id: (shard, row)
            for shard in self._shards
            for row, image_id in enumerate(shard.ids)
        }

    @property
    def vocabulary(self) -> Vocabulary:
        """The labels that the columns stand for."""
        return read_json(self.folder / VOCABULARY, Vocabulary)

    @property
    def most_boxes(self) -> int:
        """The number of boxes in the fullest scene."""
        return max((int(np.diff(shard.offsets).max()) for shard in self._shards), default=0)

    def __getitem__(self, image_id: str) -> Scene:
        shard, row = self._places[image_id]
        return shard.scene(row)

    def __contains__(self, image_id: object) -> bool:
        return image_id in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


class _Shard:
    """Reads rows straight from the file: no HDF5 handle is held, so forking and pickling work."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with h5py.File(path) as file:
            self.ids: list[str] = file["image_id"].asstr()[:].tolist()
            self.widths, self.heights = file["width"][:], file["height"][:]
            self.offsets = file["offsets"][:]
            self.relation_offsets = file.get("relation_offsets", 0 * self.offsets)[:]
            self.arrays: dict[str, tuple[int, np.dtype[Any], tuple[int, ...]]] = {
                name: (file[name].id.get_offset() or 0, file[name].dtype, file[name].shape[1:])
                for name in ("boxes", "scores", "vectors", "relations")
                if name in file
            }

    def scene(self, row: int) -> Scene:
        arrays = {}
        with self.path.open("rb", buffering=0) as file:
            for name, (position, dtype, shape) in self.arrays.items():
                offsets = self.relation_offsets if name == "relations" else self.offsets
                start, end = offsets[row : row + 2].tolist()
                array = arrays[name] = np.empty((end - start, *shape), dtype)
                file.seek(position + start * array.strides[0])
                file.readinto(array.data)
        return Scene(self.ids[row], int(self.widths[row]), int(self.heights[row]), **arrays)
