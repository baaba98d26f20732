"""A recipe: the raw files, and the settings of every stage."""

import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import BaseModel, ValidationError, model_validator

from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.settings import VocabularySettings
from scenemill.locations import ObjectPath, as_path
from scenemill.schema.errors import InputError
from scenemill.schema.settings import Settings
from scenemill.sources.settings import DataSettings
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
    def _enough_proposals(self) -> Self:
        """Extraction would refuse this too, but only after the detector has trained."""
        detects = self.scenes.kind != "gold" and not self.data.features
        if detects and self.scenes.min_boxes > self.detector.architecture.proposals:
            raise ValueError("scenes.min_boxes is more than detector.architecture.proposals")
        return self


def load_recipe(path: Path, overrides: Sequence[str] = ()) -> Recipe:
    """Reads TOML, then applies `KEY=VALUE` overrides.

    Paths in the file are taken from its folder, and those in overrides from the current one.
    """
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a recipe in TOML: {error}") from error
    recipe = _anchored(_validated(values, str(path)), path.parent)
    if not overrides:
        return recipe
    values = recipe.model_dump(exclude_unset=True)
    for override in overrides:
        _apply(override, values)
    return _anchored(_validated(values, "--set"), Path())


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


def _anchored(recipe: Recipe, folder: Path) -> Recipe:
    def anchor(path: Path) -> Path:
        path = as_path(path)
        return path if isinstance(path, ObjectPath) else (folder / path.expanduser()).absolute()

    return map_paths(recipe, anchor)


def _validated(values: dict[str, Any], origin: str) -> Recipe:
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
            key = ".".join(map(str, fault["loc"]))
            faults.append(f"{key}: " * bool(key) + cause.removeprefix("Value error, "))
        raise InputError(f"{origin}: {'; '.join(faults)}") from error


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
    except tomllib.TOMLDecodeError:
        values[name] = text  # a string, typed without quotes
