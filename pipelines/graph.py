"""The stages, what each reads, and which of them a recipe needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from scenemill.pipelines.stages import checks, faults
from scenemill.pipelines.stages.checks import Check
from scenemill.recipe import Recipe
from scenemill.schema.errors import InputError
from scenemill.schema.question import SPLITS
from scenemill.store import tables
from scenemill.store.dataset import Dataset

ALL = ("",)
_GRAPHS_AND_IMAGES = ("graphs/", "held_out_graphs/", f"{tables.IMAGES}/")
_TRAIN_AND_VAL = (f"{tables.questions('train')}/", f"{tables.questions('val')}/")


@dataclass(frozen=True)
class Stage:
    """A function of its settings and its inputs; `stages/NAME.py` holds the code.

    `inputs` gives, for each earlier stage, the beginnings of the names of the files that this one
    reads. Only those count, so that a new test file does not retrain the detector.
    """

    name: str
    version: int  # raise it when outputs made before must not be used again
    inputs: Mapping[str, tuple[str, ...]]
    settings: tuple[str, ...]  # dotted keys of the recipe
    needed: Callable[[Recipe], object] = lambda recipe: True
    other_module: Callable[[Recipe], str | None] = lambda recipe: None
    checks: tuple[Check, ...] = ()  # made before any stage runs, or as soon as they can be
    trains: bool = False  # so it can run under torchrun
    spoiled: Callable[[Recipe, Dataset], bool] | None = None  # asked of outputs of format 1


def _has_questions(recipe: Recipe) -> bool:
    return any(getattr(recipe.data.gqa, split, ()) for split in SPLITS)


def _has_train(recipe: Recipe) -> bool:
    return bool(recipe.data.gqa and recipe.data.gqa.train)


def _detects(recipe: Recipe) -> bool:
    return recipe.scenes.kind != "gold" and not recipe.imports and bool(recipe.data.image_sources)


def _has_scenes(recipe: Recipe) -> bool:
    return recipe.scenes.kind == "gold" or recipe.imports or _detects(recipe)


def _reasons(recipe: Recipe) -> bool:
    return _has_train(recipe) and _has_scenes(recipe)


def _scenes_module(recipe: Recipe) -> str | None:
    return "gold" if recipe.scenes.kind == "gold" else "features" if recipe.imports else None


_ANNOTATIONS = ("image_data", "objects", "attributes", "relationships", "scene_graphs")
_WORK = (
    Stage(
        "ingest",
        version=1,
        inputs={},
        settings=(
            "data.gqa",
            "data.coco",
            "data.held_out",
            "data.images_per_shard",
            "vocabulary.lemmatize",
            *(f"data.visual_genome.{name}" for name in ("images", *_ANNOTATIONS)),
        ),
        checks=(checks.raw_files,),
        spoiled=faults.ingest,
    ),
    Stage("audit", version=1, inputs={"ingest": ALL}, settings=("vocabulary.lemmatize",)),
    Stage(
        "vocabulary",
        version=1,
        inputs={"ingest": ("graphs/", f"{tables.questions('train')}/")},
        settings=(
            "vocabulary",
            "data.visual_genome.object_aliases",
            "data.visual_genome.relation_aliases",
            "detector.ready.name",
        ),
        checks=(checks.label_lists,),
        spoiled=faults.vocabulary,
    ),
    Stage(
        "programs",
        version=1,
        inputs={"ingest": ("questions/",)},
        settings=(),
        needed=_has_questions,
    ),
    Stage(
        "detector",
        version=1,
        inputs={"ingest": _GRAPHS_AND_IMAGES, "vocabulary": (tables.VOCABULARY,)},
        settings=("detector", "vocabulary.source"),
        needed=_detects,
        checks=(checks.known_objects, checks.detector_start),
        other_module=lambda recipe: "ready" if recipe.detector.ready else None,
        trains=True,
    ),
    Stage(
        "scenes",
        version=1,
        inputs={"ingest": _GRAPHS_AND_IMAGES, "vocabulary": (tables.VOCABULARY,), "detector": ALL},
        settings=("scenes", "vocabulary.source", "data.features"),
        needed=_has_scenes,
        other_module=_scenes_module,
        checks=(checks.scene_source, checks.known_objects),
        spoiled=faults.scenes,
    ),
    Stage(
        "parser",
        version=1,
        inputs={"programs": _TRAIN_AND_VAL},
        settings=("parser",),
        needed=_has_train,
        checks=(checks.parser_start,),
        trains=True,
    ),
    Stage(
        "shards",
        version=1,
        inputs={"programs": _TRAIN_AND_VAL, "vocabulary": ALL, "scenes": ALL},
        settings=(),
        needed=_reasons,
        checks=(checks.training_images,),
    ),
    Stage(
        "reasoner",
        version=1,
        inputs={"shards": ALL, "scenes": ALL},
        settings=("reasoner", "trains_on_val"),
        needed=_reasons,
        checks=(checks.label_ties, checks.word_vector_source),
        spoiled=faults.reasoner,
        trains=True,
    ),
    Stage(
        "evaluate",
        version=3,
        inputs=dict.fromkeys(
            ("ingest", "programs", "detector", "scenes", "parser", "reasoner"), ALL
        ),
        settings=(),
        needed=lambda recipe: _reasons(recipe) and recipe.scored_split,
        checks=(checks.unseen_images, checks.scored_questions),
    ),
)
STAGES = (*_WORK, Stage("report", version=1, inputs={s.name: ALL for s in _WORK}, settings=()))


def stages_for(recipe: Recipe, until: str | None = None) -> list[Stage]:
    """The stages that the recipe's data allows, in order; or only `until` and those it needs."""
    stages = [stage for stage in STAGES if stage.needed(recipe)]
    if until is None:
        return stages
    if until not in (names := [stage.name for stage in stages]):
        raise InputError(f"this recipe has no stage {until!r}; it has {', '.join(names)}")
    wanted = {until}
    for stage in reversed(stages):
        if stage.name in wanted:
            wanted.update(stage.inputs)
    return [stage for stage in stages if stage.name in wanted]
