"""The recipe that `scenemill init` writes: presets, fitted to the data and the models named."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scenemill.configs import PRESETS
from scenemill.featurize.ready.labels import NUMBERED
from scenemill.featurize.ready.settings import ReadyDetector
from scenemill.featurize.vocabulary.settings import TEXT_MODEL
from scenemill.pipelines.features.shards import first_image
from scenemill.recipe import Recipe, dotted, load_recipe, with_values
from scenemill.schema.errors import InputError
from scenemill.schema.regions import CLASS_DISTRIBUTIONS, CLASS_IDS
from scenemill.sources.features.layouts import open_features
from scenemill.sources.settings import DataSettings
from scenemill.store.scenes import LAYOUT, SceneStore
from scenemill.train.detector.start import open_start, start_architecture

_UNUSED_LABELS = (
    "These features come with labels, which are not used. Name their lists with --vocabulary: "
    "from the features alone, a reasoner learns little unless it has many questions."
)
_NO_TIES = "Visual scenes have no labels to tie concepts to, so reasoner.tie_to_labels is off."
_NO_GLOVE = f"The papers start their concepts from GloVe. Without --glove, {TEXT_MODEL} serves."
_ON_VAL = "Like the paper's, this reasoner trains on val too, so score it on testdev only."
_WITH_A_TEXT_MODEL = with_values(Recipe(), {"reasoner.word_vectors.text_model": TEXT_MODEL})


def new_recipe(
    presets: Sequence[str],
    data: DataSettings,
    ready: ReadyDetector | None,
    vocabulary: Path | None,
    glove: Path | None,
    start_from: str | None,
    start_vocabulary: Path | None,
) -> tuple[Recipe, list[str]]:
    """Returns the recipe, and what its user should know of it. Raises InputError."""
    if start_from and (ready or data.features):
        raise InputError("--start-from trains a detector, so leave out --detector and --features")
    given: dict[str, Any] = {
        **{f"detector.ready.{key}": value for key, value in ready or ()},
        "vocabulary.published": vocabulary,
        "reasoner.word_vectors.glove": glove,
        "detector.start_from": start_from,
        "detector.start_vocabulary": start_vocabulary,
    }
    values = {key: value for key, value in given.items() if value}
    kind, notes = _scene_kind(data.features, ready, vocabulary)
    values |= {"scenes.kind": kind} if kind else {}
    values |= {"vocabulary.lemmatize": False} if data.coco else {}
    recipe = with_values(with_presets(_WITH_A_TEXT_MODEL, presets), values)
    if start_from:
        architecture = start_architecture(open_start(recipe.detector))
        recipe = with_values(recipe, {"detector.architecture": architecture})
    if (untied := without_idle_ties(recipe)) is not recipe:
        notes.append(_NO_TIES)
    recipe = untied.model_copy(update={"data": data})
    if data.gqa and recipe.reasoner.word_vectors.text_model and not glove:
        notes.append(_NO_GLOVE)
    if recipe.trains_on_val:
        notes.append(_ON_VAL)
    return recipe, notes


def with_presets(recipe: Recipe, names: Sequence[str]) -> Recipe:
    """Applies presets in turn, so that later ones win. Raises InputError for an unknown one."""
    values: dict[str, Any] = {}
    for name in names:
        if name not in PRESETS:
            raise InputError(f"no preset {name!r}; there are {', '.join(PRESETS)}")
        values |= dotted(load_recipe(PRESETS[name]).model_dump(exclude_unset=True))
    return with_values(recipe, values)


def without_idle_ties(recipe: Recipe) -> Recipe:
    """Turns `tie_to_labels` off for visual scenes, which have no labels to tie to."""
    if recipe.scenes.kind == "visual" and recipe.reasoner.tie_to_labels:
        return with_values(recipe, {"reasoner.tie_to_labels": False})
    return recipe


def _scene_kind(
    features: Path | None, ready: ReadyDetector | None, vocabulary: Path | None
) -> tuple[str | None, list[str]]:
    """The kind that the scenes must have, if any. Without lists, ids of labels have no names."""
    if features and (features / LAYOUT).is_file():
        return SceneStore(features).layout.kind, []
    if vocabulary:
        return None, []
    if features:
        try:
            if (source := open_features(features)).labels:
                return None, []
            arrays = first_image(features, source).arrays
        except InputError as error:  # they may still be downloading; `run` checks them first
            return "visual", [f"The features cannot be read yet: {error}"]
        return "visual", [_UNUSED_LABELS] if arrays.keys() & {
            CLASS_IDS,
            CLASS_DISTRIBUTIONS,
        } else []
    return ("visual", [NUMBERED]) if ready and ready.name == "bottom-up" else (None, [])
