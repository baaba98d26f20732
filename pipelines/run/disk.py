"""Whether the cache's disk has room for the scene store, which is nearly all that a run writes."""

import shutil
from pathlib import Path
from typing import NamedTuple

from rich.filesize import decimal

from scenemill.io.paths import is_remote, listing
from scenemill.recipe import Recipe
from scenemill.schema.errors import InputError

_LIKELY_BOXES = 36
_PARQUET_SHARE = 0.7  # of the HDF5 files
_READY_FEATURES = {"zero-shot": 768, "bottom-up": 2048}


class Room(NamedTuple):
    """In bytes. The store takes `least` whatever the images hold, and `likely` on photographs."""

    cache: Path
    free: int | None  # None where there is no limit
    least: int = 0
    likely: int = 0

    @property
    def tight(self) -> bool:
        """Whether the disk is likely to fill."""
        return self.free is not None and self.likely > self.free

    def require(self) -> None:
        """Raises InputError only for what cannot fit."""
        if self.free is not None and self.least > self.free:
            raise InputError(f"not enough disk: {self}")

    def __str__(self) -> str:
        text = (
            f"the scene store takes about {decimal(self.likely)} (at least {decimal(self.least)})"
        )
        text += "" if self.free is None else f", and {self.cache} has {decimal(self.free)} free"
        advice = "Free some space, name a `cache` on another disk, or set scenes.top_k = 10, "
        return f"{text}. {advice}scenes.parquet = false or fewer boxes" if self.tight else text


def room_for_scenes(
    recipe: Recipe, cache: Path, images: int, labels: int | None, begun: Path | None
) -> Room:
    """For extracting so many images, less what is in the folder `begun`.

    `labels` counts the classes and attributes; until they are known, only upper bounds are.
    """
    scenes, ready = recipe.scenes, recipe.detector.ready
    features = _READY_FEATURES[ready.name] if ready else recipe.detector.architecture.feature_size
    kept = bool(ready) if scenes.keep_features is None else scenes.keep_features
    written = sum(status.st_size for status in listing(begun).values()) if begun else 0

    def size(boxes: int, columns: int, copies: float) -> int:
        numbers = min(4 * scenes.top_k, 2 * columns) if scenes.top_k else columns
        numbers = features if scenes.kind == "visual" else numbers + kept * features
        return max(0, round(2 * images * boxes * numbers * copies) - written)

    most = recipe.vocabulary.classes + recipe.vocabulary.attributes
    boxes = min(max(_LIKELY_BOXES, scenes.min_boxes), scenes.max_boxes)
    likely = size(boxes, labels or most, 1 + scenes.parquet * _PARQUET_SHARE)
    return Room(cache, _free_bytes(cache), size(scenes.min_boxes, labels or 0, 1), likely)


def _free_bytes(cache: Path) -> int | None:
    if is_remote(cache):
        return None
    usage = shutil.disk_usage(next(path for path in (cache, *cache.parents) if path.exists()))
    return usage.free if usage.total else None  # some network file systems report no size
