"""The scene store: HDF5 shards for reading by image id, and the same boxes in Parquet."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from msgspec.structs import replace

from scenemill.display.tables import html_table
from scenemill.io.files import read_json
from scenemill.io.paths import as_path
from scenemill.schema.errors import InputError
from scenemill.schema.image import SourceImage
from scenemill.schema.regions import BOXES, CLASS_IDS, DETECTIONS, FEATURES, Regions
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.dataset import MANIFEST, Dataset
from scenemill.store.provenance import Provenance, SceneLayout, describe_origin, upgraded
from scenemill.store.scenes.hdf5 import (
    RELATIONS,
    SCORES,
    VECTORS,
    SceneShard,
)
from scenemill.store.scenes.symbols import (
    TOP_COLUMNS,
    TOP_VALUES,
    dense_form,
    label_names,
    likeliest,
)
from scenemill.store.tables import IMAGES, VOCABULARY
from scenemill.store.verification import require_intact

HDF5 = "hdf5"
PARQUET = "parquet"
LAYOUT = "scenes.json"

LABELLED = "labelled"
EXTRACTION = "extraction.json"
"""The provenance of a store that may grow. It marks the folder as such a store's."""
_IN_A_RUN = "outputs/scenes"
_OF_A_SCENE = {BOXES, SCORES, VECTORS, RELATIONS, TOP_COLUMNS, TOP_VALUES}


class SceneStore(Mapping[str, Scene]):
    """Scenes by image id, read from disk as they are asked for. Safe in DataLoader workers.

    With `verify`, each shard is compared with its checksum before its first scene is read.
    """

    def __init__(self, folder: str | os.PathLike[str], verify: bool = False) -> None:
        self.folder = as_path(folder).absolute()  # it is read later, maybe after a chdir
        if not (self.folder / MANIFEST).is_file() and (self.folder / _IN_A_RUN).exists():
            raise InputError(f"{folder}: a run; its store is {as_path(folder) / _IN_A_RUN}")
        self.dataset = Dataset.open(self.folder)
        if LAYOUT not in self.dataset.manifest.files:
            raise InputError(f"{folder}: not a scene store")
        if missing := self.dataset.missing_files():
            raise InputError(f"{self.folder / missing[0]}: missing, or not of its recorded size")
        require_intact(self.folder, LAYOUT, VOCABULARY)
        self.layout = read_json(self.folder / LAYOUT, SceneLayout)
        checksums = self.dataset.checksums() if verify else {}
        paths = self.dataset.paths(HDF5, ".h5")
        self._shards = [SceneShard(path, checksums.get(path, "")) for path in paths]
        self._places = {
            image_id: (shard, row)
            for shard in self._shards
            for row, image_id in enumerate(shard.ids)
        }

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The labels that the columns stand for."""
        if not self.layout.vocabulary:
            raise InputError(f"{self.folder}: its features were imported without a vocabulary")
        return read_json(self.folder / VOCABULARY, Vocabulary)

    @cached_property
    def labelled(self) -> bool:
        """Whether each box's likeliest labels are known, as columns of `vocabulary`."""
        if self.layout.kind != "visual":
            return VOCABULARY in self.dataset.manifest.files
        return bool(read_json(self.folder / LAYOUT, dict).get(LABELLED)) and self.holds(CLASS_IDS)

    @property
    def origin(self) -> str:
        """Where its scenes came from, in a few words."""
        return describe_origin(self.layout, self.dataset.manifest.rows)

    @cached_property
    def recorded_layout(self) -> SceneLayout:
        """`layout`, with the provenance that an extraction of format 1 kept elsewhere."""
        if self.layout.provenance is not None or EXTRACTION not in self.dataset.manifest.files:
            return self.layout
        record = read_json(self.folder / EXTRACTION, Provenance)
        return replace(self.layout, provenance=upgraded(record))

    @cached_property
    def sources(self) -> dict[str, SourceImage]:
        """By id, the images that it was extracted from. Imports and format 1 have none."""
        return {image.image_id: image for image in self.dataset.records(IMAGES, SourceImage)}

    @property
    def trained_images(self) -> set[str]:
        """Those of its images that its detector is known to have trained on."""
        return {image_id for image_id, image in self.sources.items() if image.trained_on}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of a box's row in each array of its first shard."""
        return self._shards[0].shapes if self._shards else {}

    def holds(self, array: str) -> bool:
        """Whether every shard has this array, such as `features`."""
        return all(array in shard.names for shard in self._shards)

    @property
    def most_boxes(self) -> int:
        """The number of boxes in the fullest scene."""
        return int(self.box_counts.max(initial=0))

    @cached_property
    def box_counts(self) -> np.ndarray:
        """The number of boxes of each scene, in the order of iteration."""
        return np.concatenate([np.empty(0, np.int64), *(s.box_counts for s in self._shards)])

    def regions(self) -> Iterator[Regions]:
        """All that is kept of each image, with dense vectors, in the imported file's order."""
        vocabulary = self.vocabulary if self.layout.kind != "visual" else None
        # Exports need the same arrays of every image, which a store that two releases wrote lacks.
        shared = {name for shard in self._shards[:1] for name in shard.names if self.holds(name)}
        for shard in self._shards:
            for row in shard.source_order:
                image = shard.read(row, shared | _OF_A_SCENE)
                vectors = image.arrays[VECTORS] = self._vectors(shard, image)
                if vocabulary and CLASS_IDS not in image.arrays:
                    image.arrays.update(likeliest(vectors, vocabulary))
                yield image

    def read(self, image_id: str, labels: bool = False, features: bool = False) -> Scene:
        """A scene with no more than is asked for. `store[image_id]` reads all of it."""
        shard, row = self._places[image_id]
        labels = labels and self.labelled
        names = {*_OF_A_SCENE, *(DETECTIONS if labels else ()), *((FEATURES,) if features else ())}
        image = shard.read(row, names)
        arrays, vectors = image.arrays, self._vectors(shard, image)
        more: dict[str, Any] = {"relations": arrays[RELATIONS]} if RELATIONS in arrays else {}
        if features:
            more["features"] = vectors if self.layout.kind == "visual" else arrays.get(FEATURES)
        if labels:
            found = {name: arrays[name] for name in DETECTIONS if name in arrays}
            more["likeliest"] = found = found or likeliest(vectors, self.vocabulary)
            with _reporting_damage(shard, image):
                more |= label_names(found, self.vocabulary)
        size = image.width, image.height
        return Scene(image_id, *size, arrays[BOXES], arrays[SCORES], vectors, **more)

    def __getitem__(self, image_id: str) -> Scene:
        return self.read(image_id, labels=True, features=True)

    def __getitems__(self, keys: Sequence[int] | Sequence[str]) -> list[Any]:
        """A `DataLoader`'s batch. By position, each scene is a dict that it can stack.

        Its arrays are padded with zeros to the fullest scene's, and `present` marks the real boxes.
        A sampler of image ids gets `Scene`s.
        """
        if isinstance(keys[0], str):
            return [self[str(key)] for key in keys]
        scenes = [self[self._ids[int(key)]] for key in keys]
        return [_padded(scene, max(len(each.boxes) for each in scenes)) for scene in scenes]

    @cached_property
    def _ids(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        scenes = f"{len(self):,} {self.layout.kind} scenes"
        return f"SceneStore({str(self.folder)!r}): {scenes}; origin: {self.origin}"

    def _repr_html_(self) -> str:
        first = (self.read(image_id, labels=True) for image_id in islice(self, 10))
        rows = [(each.image_id, len(each.boxes), ", ".join(each.labels[:6])) for each in first]
        return html_table(repr(self), ("image", "boxes", "first labels"), rows, len(self))

    def __contains__(self, image_id: object) -> bool:
        return image_id in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def _vectors(self, shard: SceneShard, image: Regions) -> np.ndarray:
        if VECTORS in image.arrays:
            return image.arrays[VECTORS]
        with _reporting_damage(shard, image):
            return dense_form(image.arrays, self.layout.size)


def _padded(scene: Scene, boxes: int) -> dict[str, Any]:
    arrays = {BOXES: scene.boxes, SCORES: scene.scores, VECTORS: scene.vectors, **scene.likeliest}
    arrays |= {} if scene.features is None else {FEATURES: scene.features}
    arrays["present"] = np.ones(len(scene.boxes), bool)
    padded = {
        name: np.concatenate(
            [rows, np.zeros_like(rows, shape=(boxes - len(rows), *rows.shape[1:]))]
        )
        for name, rows in arrays.items()
    }
    return {"image_id": scene.image_id, "width": scene.width, "height": scene.height, **padded}


@contextmanager
def _reporting_damage(shard: SceneShard, image: Regions) -> Iterator[None]:
    try:
        yield
    except (IndexError, KeyError, ValueError) as error:
        raise InputError(f"{shard.path}: damaged within {image.image_id}: {error}") from error
