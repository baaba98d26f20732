"""A recipe: the raw files, and the settings of every stage."""

import os
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import BaseModel, model_validator

from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.settings import VocabularySettings
from scenemill.locations import ObjectPath, as_path
from scenemill.schema.errors import InputError
from scenemill.schema.settings import Settings
from scenemill.sources.settings import DataSettings
from scenemill.store.files import read_small_text
from scenemill.train.detector.settings import DetectorTraining
from scenemill.train.parser.settings import ParserTraining
from scenemill.train.reasoner.settings import ReasonerSettings


class BeamSettings(Settings):
    """Where the data stages run: on this machine's cores, unless one of these says otherwise."""

    dask: str | None = None  # a scheduler's address
    flags: tuple[str, ...] = ()

    @property
    def all_flags(self) -> tuple[str, ...]:
        """Both, as Beam takes them."""
        dask = ("--runner=DaskRunner", f"--dask_client_address={self.dask}") if self.dask else ()
        return dask + self.flags


class Recipe(Settings):
    """Runs that name the same `cache` share their stages' outputs."""

    cache: Path | None = None
    beam: BeamSettings = BeamSettings()
    data: DataSettings = DataSettings()
    vocabulary: VocabularySettings = VocabularySettings()
    detector: DetectorTraining = DetectorTraining()
    scenes: SceneSettings = SceneSettings()
    parser: ParserTraining = ParserTraining()
    reasoner: ReasonerSettings = ReasonerSettings()

    @model_validator(mode="after")
    def _one_way_to_scenes(self) -> Self:
        if self.detector.ready and self.data.features:
            raise ValueError("name either detector.ready or data.features, not both")
        # Extraction would refuse this too, but only after the detector has trained.
        trains = self.scenes.kind != "gold" and not (self.data.features or self.detector.ready)
        if trains and self.scenes.min_boxes > self.detector.architecture.proposals:
            raise ValueError("scenes.min_boxes is more than detector.architecture.proposals")
        return self


def load_recipe(path: Path, overrides: Sequence[str] = ()) -> Recipe:
    """Reads TOML, then applies `KEY=VALUE` overrides.

    Paths in the file are taken from its folder, and those in overrides from the current one.
    """
    try:
        values = tomllib.loads(read_small_text(path, megabytes=1))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a recipe in TOML: {error}") from error
    return overridden(_anchored(Recipe.checked(values, path), path.parent), overrides)


def overridden[T: Settings](settings: T, overrides: Sequence[str], section: str = "") -> T:
    """After `KEY=VALUE` overrides. If these are one `section` of a recipe, a key may name it."""
    values = settings.model_dump(exclude_unset=True)
    for override in overrides:
        _apply(override.removeprefix(f"{section}."), values)
    return _anchored(settings.checked(values, "--set"), Path())


def dump_recipe(recipe: Recipe, defaults: bool = True) -> str:
    """TOML that loads to the same recipe; without `defaults`, only the keys that were set."""
    values = recipe.model_dump(mode="json", exclude_none=True, exclude_unset=not defaults)
    return tomli_w.dumps(values)


def map_paths(value: Any, change: Callable[[Path], Path]) -> Any:
    """Settings with `change` applied to every path in them."""
    if isinstance(value, Path):
        return change(value)
    if isinstance(value, tuple):
        return tuple(map_paths(item, change) for item in value)
    if isinstance(value, BaseModel):
        changed = {name: map_paths(getattr(value, name), change) for name in value.model_fields_set}
        return value.model_copy(update=changed)
    return value


def _anchored[T: Settings](settings: T, folder: Path) -> T:
    def anchor(path: Path) -> Path:
        path = as_path(path)
        if isinstance(path, ObjectPath):
            return path
        return (folder / os.path.expanduser(path)).absolute()  # noqa: PTH111 (Path's fails on ~x)

    return map_paths(settings, anchor)


def _apply(override: str, values: dict[str, Any]) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: expected KEY=VALUE")
    *sections, name = key.strip().split(".")
    for section in sections:
        values = values.setdefault(section, {})
        if not isinstance(values, dict):
            raise InputError(f"--set {override}: {section} is not a section")
    try:
        values[name] = tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        values[name] = text  # a string, typed without quotes
