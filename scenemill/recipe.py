"""A recipe: the raw files, and the settings of every stage."""

import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import BaseModel, model_validator

from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.io.fields import PathField
from scenemill.io.files import read_small_text
from scenemill.io.paths import is_path, is_remote
from scenemill.schema.errors import InputError
from scenemill.schema.question import Split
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

    cache: PathField | None = None
    beam: BeamSettings = BeamSettings()
    data: DataSettings = DataSettings()
    vocabulary: VocabularySettings = VocabularySettings()
    detector: DetectorTraining = DetectorTraining()
    scenes: SceneSettings = SceneSettings()
    parser: ParserTraining = ParserTraining()
    reasoner: ReasonerSettings = ReasonerSettings()

    @property
    def scored_split(self) -> Split | None:
        """Testdev, or val if there is none. Gold scenes need graphs, which testdev lacks."""
        if (gqa := self.data.gqa) is None or not gqa.train:
            return None
        if gqa.testdev and self.scenes.kind != "gold":
            return "testdev"
        return "val" if gqa.val else None

    @property
    def trains_on_val(self) -> Literal[True] | None:
        """Whether the reasoner learns from val. It never does where val is the scored split."""
        wanted = self.reasoner.train_on_val and self.data.gqa and self.data.gqa.val
        return True if wanted and self.scored_split != "val" else None

    @property
    def imports(self) -> bool:
        """Whether the scenes are ready-made features."""
        return self.scenes.kind != "gold" and self.data.features is not None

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


def with_values(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """After changes from Python, whose keys may be dotted and whose values may be sections."""
    values = recipe.model_dump(exclude_unset=True)
    for key, value in dotted(changes).items():
        _set(key, value, values)
    return _anchored(Recipe.checked(values, "settings"), Path())


def dotted(section: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flattens nested sections to keys such as `reasoner.seed`."""
    flat: dict[str, Any] = {}
    for key, value in section.items():
        is_section = isinstance(value, Mapping)
        flat |= dotted(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def dump_recipe(recipe: Recipe, defaults: bool = True) -> str:
    """TOML that loads to the same recipe; without `defaults`, only the keys that were set."""
    values = recipe.model_dump(mode="json", exclude_none=True, exclude_unset=not defaults)
    return tomli_w.dumps(values)


def map_paths(value: Any, change: Callable[[Path], Path]) -> Any:
    """Settings with `change` applied to every path in them."""
    if is_path(value):
        return change(value)
    if isinstance(value, tuple):
        return tuple(map_paths(item, change) for item in value)
    if isinstance(value, BaseModel):
        changed = {name: map_paths(getattr(value, name), change) for name in value.model_fields_set}
        return value.model_copy(update=changed)
    return value


def _anchored[T: Settings](settings: T, folder: Path) -> T:
    def anchor(path: Path) -> Path:
        if is_remote(path):
            return path
        own = os.path.expanduser(path)  # noqa: PTH111 (Path's fails on ~x)
        return Path(own) if Path(own).is_absolute() else (folder / own).absolute()

    return map_paths(settings, anchor)


def _apply(override: str, values: dict[str, Any]) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: expected KEY=VALUE")
    try:
        _set(key, tomllib.loads(f"value = {text}")["value"], values)
    except (tomllib.TOMLDecodeError, RecursionError):
        _set(key, text, values)  # a string, typed without quotes


def _set(key: str, value: object, values: dict[str, Any]) -> None:
    *sections, name = key.strip().split(".")
    for section in sections:
        values = values.setdefault(section, {})
        if not isinstance(values, dict):
            raise InputError(f"{key}: {section} is not a section")
    values[name] = value
