"""How many bytes each stage writes. The constants are fitted to benchmarks/rehearsal.py."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenemill.pipelines.graph import imports, scored_split
from scenemill.pipelines.ingest.scatter import raw_files
from scenemill.recipe import Recipe
from scenemill.schema.errors import InputError
from scenemill.schema.question import SPLITS
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.archives import container, is_packed, is_zip, members, open_archive
from scenemill.sources.features.layouts import open_features
from scenemill.store import tables
from scenemill.store.dataset import MANIFEST, Dataset, read_receipts, totals
from scenemill.store.files import read_json
from scenemill.store.scenes import HDF5

Bytes = np.ndarray
"""Two sizes: the least that it can take, and the likely one."""

_LEAST_SHARE = 0.05  # of a rough size: tables may compress far better than those measured
_QUESTION_BYTES = 750  # in GQA's JSON
_LIKELY_BOXES = 36
_LIKELY_OBJECTS = 20
_BOX_BYTES = 20  # corners and score; then 16 for the labels of a symbolic vector
_READY_FEATURES = {"zero-shot": 768, "bottom-up": 2048}
_PARQUET_SHARES = {"dense": 0.7, "top-k": 0.8}  # of the HDF5 files


class Need(NamedTuple):
    """What a stage keeps, and what it takes besides while it runs."""

    kept: Bytes
    scratch: Bytes = np.zeros(2)


@dataclass(frozen=True)
class Needs:
    """The sizes sharpen as `outputs`, which are the finished stages', tell more."""

    recipe: Recipe
    outputs: Mapping[str, Dataset]
    count_image_files: Callable[[], int]

    def of(self, stage: str, folder: Path | None = None) -> Need:
        """All of the stage. `folder` may hold a part of it, which shows how large scenes are."""
        match stage:
            case "ingest":
                return self._ingest()
            case "programs":
                return Need(_roughly(30 * self._questions(*SPLITS)))
            case "detector" if not self.recipe.detector.ready:
                return self._detector()
            case "scenes" if self.recipe.scenes.kind == "gold":
                return Need(self._gold_scenes())
            case "scenes" if imports(self.recipe):
                return Need(self._imported_scenes())
            case "scenes":
                return Need(self._detected_scenes(folder))
            case "parser":
                size = self.recipe.parser.size(questions := round(self._questions("train")))
                return _trained(_roughly(300 * size.architecture.width**2 + 10 * questions))
            case "shards":
                return Need(_roughly(17 * self._questions("train", "val")))
            case "reasoner":
                return _trained(_roughly(170 * self.recipe.reasoner.hidden_size**2))
            case "evaluate":
                return Need(_roughly(55 * self._questions(scored_split(self.recipe))))
        return Need(np.array([0, 500_000]))

    def _ingest(self) -> Need:
        sizes = self._annotation_sizes
        packed = sum(size for _, path, size in sizes if is_packed(path))  # which are copied
        raw = sum(size for _, _, size in sizes)
        return Need(_roughly(0.047 * raw), _roughly(0.68 * raw) + packed)

    def _detector(self) -> Need:
        shape = self.recipe.detector.architecture
        trunk = 450_000 * shape.depth * (shape.width / 64) ** 2
        heads = shape.feature_size * (2 * shape.feature_size + 3 * self._columns[1])
        return _trained(4 * (_roughly(trunk) + np.array([0, heads])))

    def _detected_scenes(self, folder: Path | None) -> Bytes:
        settings, architecture = self.recipe.scenes, self.recipe.detector.architecture
        ready = self.recipe.detector.ready
        features = _READY_FEATURES[ready.name] if ready else architecture.feature_size
        most = min(settings.max_boxes, architecture.proposals)
        boxes = np.array([settings.min_boxes, np.clip(_LIKELY_BOXES, settings.min_boxes, most)])
        if settings.kind == "visual":
            box = np.full(2, _BOX_BYTES + 2 * features)
        elif settings.top_k:
            box = _BOX_BYTES + 24 + 4 * np.minimum(2 * settings.top_k, self._columns)
        else:
            box = _BOX_BYTES + 16 + 2 * self._columns
        if settings.kind == "symbolic" and (settings.keep_features or ready):
            box = box + np.array([0, 2 * features])
        parquet = settings.parquet * _PARQUET_SHARES["top-k" if settings.top_k else "dense"]
        scene = boxes * box * (1 + _roughly(parquet))
        if seen := folder and _bytes_of_a_scene(folder):
            scene = np.array([max(scene[0], 0.8 * seen), seen])
        return scene * self._images

    def _gold_scenes(self) -> Bytes:
        """Their Parquet is nearly all zeros, and takes next to nothing."""
        known = self._vocabulary  # it counts the training graphs' objects
        objects = 1.15 * sum(known.classes.counts) if known else _LIKELY_OBJECTS * self._images[1]
        return _roughly(objects) * (_BOX_BYTES + 16 + 2 * self._columns)

    def _imported_scenes(self) -> Bytes:
        path, settings = self.recipe.data.features, self.recipe.scenes
        assert path is not None
        if (path / MANIFEST).is_file():
            files = Dataset.open(path).manifest.files
            return np.full(2, sum(f.size for name, f in files.items() if name.startswith(HDF5)))
        source = open_features(path)
        size = sum(map(_unpacked_size, source.files))
        if settings.kind != "visual" and (settings.top_k or source.layout != "cco"):
            return np.array([0, 0.01 * size])
        # Base64 takes four bytes for three. The other layouts may be mostly padding.
        text = source.layout in ("bottom-up", "lxmert")
        return size * np.array([0.6, 0.75]) if text else _roughly(0.5 * size)

    def _questions(self, *splits: str | None) -> float:
        if ingest := self.outputs.get("ingest"):
            return sum(ingest.rows(tables.questions(s)) for s in SPLITS if s in splits)
        sizes = (size for role, _, size in self._annotation_sizes if role in splits)
        return sum(sizes) / _QUESTION_BYTES

    @cached_property
    def _annotation_sizes(self) -> list[tuple[str, Path, int]]:
        return [(role, path, _unpacked_size(path)) for role, path in raw_files(self.recipe.data)]

    @cached_property
    def _images(self) -> np.ndarray:
        if ingest := self.outputs.get("ingest"):
            return np.full(2, ingest.rows(tables.IMAGES))
        return self.count_image_files() * np.array([1 - self.recipe.data.max_reject_share, 1])

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        made = self.outputs.get("vocabulary")
        return read_json(made.folder / tables.VOCABULARY, Vocabulary) if made else None

    @cached_property
    def _columns(self) -> np.ndarray:
        """Until the labels are counted, the settings are only upper bounds."""
        if known := self._vocabulary:
            return np.full(2, len(known.classes) + len(known.attributes))
        return np.array([0, self.recipe.vocabulary.classes + self.recipe.vocabulary.attributes])


def _roughly(size: float) -> Bytes:
    return size * np.array([_LEAST_SHARE, 1])


def _trained(weights: Bytes) -> Need:
    """A checkpoint has the optimizer's state too, and is written beside the one before.

    A short training writes none.
    """
    return Need(weights, weights * (0, 5))


def _bytes_of_a_scene(folder: Path) -> float:
    try:
        receipts = read_receipts(folder)
    except InputError:  # a damaged one, whose shard the stage will write again
        return 0
    written = sum(file.size for receipt in receipts for file in receipt.files.values())
    return written / scenes if (scenes := totals(receipts)[0][HDF5]) else 0


def _unpacked_size(path: Path) -> int:
    """A gzipped file does not say, and counts as it is."""
    if not is_zip(archive := container(path)):
        return archive.stat().st_size
    names = members(archive) if archive == path else [path.relative_to(archive).as_posix()]
    return sum(open_archive(str(archive)).getinfo(name).file_size for name in names)
