"""Finds, before a run's long work, what would make a later stage fail.

Each check is the stage's own reader or loader, given as little work as will show a fault.
"""

from collections.abc import Callable, Collection, Container, Mapping
from functools import partial
from pathlib import Path

from scenemill.featurize.ontology import read_ontology
from scenemill.featurize.ready.labels import ready_vocabulary
from scenemill.featurize.word_vectors import word_vectors
from scenemill.pipelines.graph import imports, scored_split
from scenemill.pipelines.ingest.scatter import FORMATS, raw_files
from scenemill.recipe import Recipe
from scenemill.schema.errors import InputError, require_package
from scenemill.schema.question import Question, Split
from scenemill.sources.answer_key import AnswerKey, to_scored
from scenemill.sources.images import read_image_ids
from scenemill.sources.json_spans import stream_spans
from scenemill.sources.settings import VisualGenomeFiles
from scenemill.sources.vocabularies import read_published, read_synonyms
from scenemill.store import tables
from scenemill.store.dataset import Dataset
from scenemill.store.records import read_table
from scenemill.store.scenes import SceneStore

_FIRST_BYTES = 1 << 20  # of an annotation file


class Preflight:
    """Remembers what has passed, so that a run can ask again before each stage."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._passed: set[tuple[str, str]] = set()

    def check(self, stages: Collection[str], outputs: Mapping[str, Dataset]) -> None:
        """For the stages that are to run, given the finished ones' outputs. Raises InputError."""
        for stage, check in _OF_THE_RECIPE.items():
            if stage in stages and self._is_new(stage, "recipe"):
                check(self.recipe)
        if "ingest" not in outputs:
            return
        ingest, scored = outputs["ingest"], scored_split(self.recipe)
        if scored and "evaluate" in stages and self._is_new("evaluate", "answers"):
            questions = ingest.records(tables.questions(scored), Question)
            AnswerKey.of(map(to_scored, questions), f"data.gqa.{scored}")
        # Ready-made features show which images they have only once they are imported.
        origin = "scenes" if imports(self.recipe) else "ingest"
        asked = {"shards": ("train", "val"), "evaluate": (scored,)}
        for stage, splits in asked.items():
            if stage in stages and origin in outputs and self._is_new(stage, "images"):
                _check_images(self.recipe, outputs, splits)

    def _is_new(self, stage: str, what: str) -> bool:
        new = (stage, what) not in self._passed
        self._passed.add((stage, what))
        return new


def _check_raw_files(recipe: Recipe) -> None:
    for role, path in raw_files(recipe.data):
        FORMATS[role].parse_span(*next(stream_spans(path, FORMATS[role].shape, _FIRST_BYTES)))
    if recipe.data.held_out:
        read_image_ids(recipe.data.held_out)


def _check_lists(recipe: Recipe) -> None:
    genome = recipe.data.visual_genome or VisualGenomeFiles()
    ready = recipe.detector.ready
    readers: list[tuple[Path | None, Callable[[Path], object]]] = [
        (
            recipe.vocabulary.published,
            partial(ready_vocabulary, ready.name) if ready else read_published,
        ),
        (recipe.vocabulary.ontology, read_ontology),
        (genome.object_aliases, read_synonyms),
        (genome.relation_aliases, read_synonyms),
    ]
    for path, read in readers:
        if path:
            read(path)


def _check_scenes(recipe: Recipe) -> None:
    if imports(recipe):
        from scenemill.pipelines.stages import features

        features.check(recipe)
    elif recipe.scenes.kind != "gold" and not recipe.detector.ready:
        require_package("detectron2")


def _check_evaluation(recipe: Recipe) -> None:
    ready = recipe.detector.ready if recipe.scenes.kind != "gold" else None
    if ready and ready.name == "bottom-up" and scored_split(recipe) == "val":
        raise InputError(
            "bottom-up trained on most of val's images, so it cannot be scored there; "
            "add data.gqa.testdev, or stop with --until reasoner"
        )


def _check_reasoner(recipe: Recipe) -> None:
    word_vectors([], recipe.reasoner.word_vectors, recipe.reasoner.embedding_size)


def _check_parser(recipe: Recipe) -> None:
    settings = recipe.parser
    if pretrained := settings.pretrained_folder or settings.pretrained:
        require_package("transformers")
    if pretrained or settings.word_vectors:
        from scenemill.train.parser.start import check_start

        check_start(settings)


def _check_detector(recipe: Recipe) -> None:
    if recipe.detector.ready:
        from scenemill.pipelines.stages import ready

        return ready.check(recipe)
    require_package("detectron2")
    if recipe.detector.pretrained or recipe.detector.pretrained_file:
        from scenemill.train.detector.job import initial_trunk

        initial_trunk(recipe.detector)


_OF_THE_RECIPE = {
    "ingest": _check_raw_files,
    "vocabulary": _check_lists,
    "scenes": _check_scenes,
    "evaluate": _check_evaluation,
    "reasoner": _check_reasoner,
    "parser": _check_parser,
    "detector": _check_detector,
}
"""The quickest come first: the last two may import torch, and download."""


def _check_images(
    recipe: Recipe, outputs: Mapping[str, Dataset], splits: Collection[Split | None]
) -> None:
    """A question without a scene is a reject, and too many of those end the run."""
    ingest, limit = outputs["ingest"], recipe.data.max_reject_share
    if imports(recipe):
        found: Container[str] = SceneStore(outputs["scenes"].folder)
    else:
        found = set(_image_ids(ingest, tables.IMAGES))
    asked = [key for s in splits if s for key in _image_ids(ingest, tables.questions(s))]
    missing = [key for key in asked if key not in found]
    if len(missing) > limit * len(asked) or len(missing) == len(asked) > 0:
        lacking = "data.features lacks" if imports(recipe) else "are missing or unreadable"
        raise InputError(
            f"{len(missing):,} of the {len(asked):,} {' and '.join(map(str, splits))} questions "
            f"are about images that {lacking}, such as {min(missing)!r} "
            f"(data.max_reject_share is {limit:g})"
        )


def _image_ids(ingest: Dataset, table: str) -> list[str]:
    columns = (read_table(path, ["image_id"])[0] for path in ingest.paths(table))
    return [key for column in columns for key in column.to_numpy().tolist()]
