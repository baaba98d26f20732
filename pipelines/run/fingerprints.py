"""What a stage's output depends on. Paths, the runner and the number of workers are left out."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from scenemill.io.paths import is_path
from scenemill.pipelines.graph import Stage
from scenemill.recipe import Recipe
from scenemill.schema.image import ImageFile
from scenemill.schema.settings import SPEED_ONLY
from scenemill.sources.checksums import Checksums, digest
from scenemill.sources.features.layouts import open_features
from scenemill.sources.image_files import find_images
from scenemill.sources.walking import Skipped
from scenemill.store.dataset import Dataset

Parts = dict[str, str]
"""A fingerprint's ingredients by name, from which `status` can say what changed."""


class Fingerprinter:
    """Fingerprints the stages of one recipe."""

    def __init__(self, recipe: Recipe, checksums: Checksums) -> None:
        self.recipe = recipe
        self.checksums = checksums
        self.skipped_files = Skipped()  # counted as `image_files` are found
        self._own_parts: dict[str, Parts] = {}

    @cached_property
    def image_files(self) -> dict[str, ImageFile]:
        """The recipe's images, by id."""
        data = self.recipe.data
        return find_images(data.image_sources, data.id_scheme, self.skipped_files)

    @cached_property
    def image_checksums(self) -> dict[str, str]:
        """Their hashes, by id."""
        return self.checksums.of_images(self.image_files.values())

    @cached_property
    def _images_digest(self) -> str:
        return digest(self.image_checksums)

    def parts(self, stage: Stage, inputs: Mapping[str, Dataset]) -> Parts:
        """The stage's version, its settings, the content of the files they name, and its inputs."""
        if stage.name not in self._own_parts:
            self._own_parts[stage.name] = self._of_settings(stage)
        return self._own_parts[stage.name] | {
            input_key(name): dataset.digest(stage.inputs[name]) for name, dataset in inputs.items()
        }

    def _of_settings(self, stage: Stage) -> Parts:
        parts = {"the stage's version": str(stage.version)}
        paths: dict[str, Path] = {}
        for key in stage.settings:
            section: Any = self.recipe
            for part in key.split("."):
                section = getattr(section, part, None)
            for name, value in _leaves(key, section):
                if not is_path(value):
                    parts[name] = repr(value)
                elif key != "data.features" and value in self.recipe.data.image_sources:
                    parts["the images"] = self._images_digest
                elif name == "data.features" and value.is_file():
                    # One file of an HDF5 layout stands for its index and its siblings too.
                    paths |= {f"{name}[{n}]": p for n, p in enumerate(open_features(value).files)}
                else:
                    paths[name] = value
        hashes = self.checksums.of_paths(list(paths.values()))
        return parts | {name: hashes[path] for name, path in paths.items()}


def input_key(stage: str) -> str:
    """The name of the part that stands for an earlier stage's output."""
    return f"the output of {stage}"


def fingerprint(parts: Parts) -> str:
    """The name under which an output is cached."""
    return digest(parts)[:16]


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, BaseModel):
        for key, field in type(value).model_fields.items():
            if SPEED_ONLY not in field.metadata:
                own = getattr(value, key)
                # A default of 0 is read back from a file as 0.0, and must count as the same.
                yield from _leaves(f"{name}.{key}", field.default if own == field.default else own)
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _leaves(f"{name}[{index}]", item)
    elif value is not None:
        yield name, value
