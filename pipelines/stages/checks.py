"""Finds, before a run's long work, what would make a later stage fail.

Each check is the stage's own reader or loader, given as little work as will show a fault.
"""

from collections.abc import Callable, Collection, Container, Mapping
from functools import partial
from pathlib import Path

from scenemill.featurize.annotations import Annotations
from scenemill.featurize.ready.labels import ready_vocabulary
from scenemill.featurize.vocabulary import read_vocabulary
from scenemill.featurize.vocabulary.ontology import read_ontology
from scenemill.featurize.vocabulary.word_vectors import word_vectors
from scenemill.io.files import read_json
from scenemill.pipelines.stages.ingest.scatter import COCO_ROLES, FORMATS
from scenemill.pipelines.stages.ingest.scatter import raw_files as annotation_files
from scenemill.recipe import Recipe
from scenemill.schema.errors import InputError, require_package
from scenemill.schema.question import Question, Split
from scenemill.schema.vocabulary import UNKNOWN, Vocabulary
from scenemill.sources.coco import is_coco
from scenemill.sources.gqa.answer_key import AnswerKey, to_scored
from scenemill.sources.image_files import read_image_ids
from scenemill.sources.json_spans import stream_spans
from scenemill.sources.settings import VisualGenomeFiles
from scenemill.sources.vocabularies import read_synonyms
from scenemill.store import tables
from scenemill.store.dataset import Dataset
from scenemill.store.records import read_table
from scenemill.store.scenes import SceneStore
from scenemill.train.detector.start import open_start, with_start

_FIRST_BYTES = 1 << 20  # of an annotation file


Outputs = Mapping[str, Dataset]
Check = Callable[[Recipe, Outputs], object]
"""Gets the finished stages' outputs. Raises InputError, or returns LATER if it needs more."""
LATER = object()


def raw_files(recipe: Recipe, _: Outputs) -> None:
    """Each annotation file begins as its kind does."""
    for role, path in annotation_files(recipe.data):
        if role in COCO_ROLES:
            if not is_coco(path):
                raise InputError(f"{path}: not annotations in COCO's format")
            continue
        FORMATS[role].parse_span(*next(stream_spans(path, FORMATS[role].shape, _FIRST_BYTES)))
    if recipe.data.held_out:
        read_image_ids(recipe.data.held_out)


def label_lists(recipe: Recipe, _: Outputs) -> None:
    """The lists of labels, the ontology and the aliases can be read."""
    genome = recipe.data.visual_genome or VisualGenomeFiles()
    ready = recipe.detector.ready
    readers: list[tuple[Path | None, Callable[[Path], object]]] = [
        (
            recipe.vocabulary.published,
            partial(ready_vocabulary, ready.name) if ready else read_vocabulary,
        ),
        (recipe.vocabulary.ontology, read_ontology),
        (genome.object_aliases, read_synonyms),
        (genome.relation_aliases, read_synonyms),
    ]
    for path, read in readers:
        if path:
            read(path)


def scene_source(recipe: Recipe, _: Outputs) -> None:
    """The features can give the scenes, or the detector can run here."""
    if recipe.imports:
        from scenemill.pipelines.stages import features

        features.check(recipe)
    elif recipe.scenes.kind != "gold" and not recipe.detector.ready:
        require_package("detectron2")


def unseen_images(recipe: Recipe, outputs: Outputs) -> object:
    """The detector has not trained on the split that is scored."""
    ready = recipe.detector.ready if recipe.scenes.kind != "gold" else None
    if ready and ready.name == "bottom-up" and recipe.scored_split == "val":
        raise InputError(
            "bottom-up trained on most of val's images, so it cannot be scored there; "
            "add data.gqa.testdev, or stop with --until reasoner"
        )
    if recipe.scenes.kind == "gold" or recipe.imports or not recipe.detector.start_from:
        return None
    if "ingest" not in outputs or not (split := recipe.scored_split):
        return LATER
    scored = set(_image_ids(outputs["ingest"], tables.questions(split)))
    images = outputs["ingest"].records(tables.IMAGES, tables.ImageRecord)
    checksums = {image.image_id: image.sha256 for image in images if image.image_id in scored}
    if seen := open_start(recipe.detector).trained_on(checksums):
        raise InputError(
            f"{recipe.detector.start_from} trained on {len(seen):,} images of {split}, such as "
            f"{min(seen)!r}, so nothing can be scored there; stop with --until reasoner"
        )
    return None


def label_ties(recipe: Recipe, _: Outputs) -> None:
    """The scenes have the labels that the reasoner is to be tied to."""
    if recipe.scenes.kind == "visual" and recipe.reasoner.tie_to_labels not in (False, "auto"):
        raise InputError(
            "reasoner.tie_to_labels: visual scenes have no labels to tie to. Set it to false, or "
            'set scenes.kind = "symbolic" (for imported features, with `init --vocabulary`)'
        )


def known_objects(recipe: Recipe, outputs: Outputs) -> object:
    """Some training object has a class, if the detector or gold scenes are to rest on them."""
    if recipe.scenes.kind != "gold" and (recipe.detector.ready or recipe.imports):
        return None
    if "vocabulary" not in outputs:
        return LATER
    vocabulary = read_json(outputs["vocabulary"].folder / tables.VOCABULARY, Vocabulary)
    graphs = Annotations(outputs["ingest"], vocabulary, recipe.vocabulary.source)
    unknown, objects = vocabulary.classes.columns[UNKNOWN], 0
    for annotation in (each for shard in graphs.shards for each in graphs.read(shard, False)):
        if (annotation.classes != unknown).any():
            return None
        objects += len(annotation.classes)
    if objects:
        raise InputError(
            f"none of the {objects:,} training objects has a class in the vocabulary; "
            "leave vocabulary.published out, or name the lists that fit this data"
        )
    return None


def word_vector_source(recipe: Recipe, _: Outputs) -> None:
    """The word vectors are there, and of the right size."""
    word_vectors([], recipe.reasoner.word_vectors, recipe.reasoner.embedding_size)


def parser_start(recipe: Recipe, _: Outputs) -> None:
    """What the parser starts from can be had."""
    settings = recipe.parser
    if pretrained := settings.pretrained_folder or settings.pretrained:
        require_package("transformers")
    if pretrained or settings.word_vectors:
        from scenemill.train.parser.start import check_start

        check_start(settings)


def detector_start(recipe: Recipe, _: Outputs) -> None:
    """The weights can be had, and fit."""
    if recipe.detector.ready:
        from scenemill.pipelines.stages import ready

        return ready.check(recipe)
    require_package("detectron2")
    if recipe.detector.start_from:
        with_start(recipe.detector)
    elif recipe.detector.pretrained or recipe.detector.pretrained_file:
        from scenemill.train.detector.job import initial_trunk

        initial_trunk(recipe.detector)


def training_images(recipe: Recipe, outputs: Outputs) -> object:
    """Enough of train and val have a scene."""
    return _images(recipe, outputs, ("train", "val"))


def scored_questions(recipe: Recipe, outputs: Outputs) -> object:
    """The scored split has answers, and enough of it has a scene."""
    if "ingest" not in outputs or not (split := recipe.scored_split):
        return LATER
    questions = outputs["ingest"].records(tables.questions(split), Question)
    AnswerKey.of(map(to_scored, questions), f"data.gqa.{split}")
    return _images(recipe, outputs, (split,))


def _images(recipe: Recipe, outputs: Outputs, splits: Collection[Split]) -> object:
    """A question without a scene is a reject, and too many of those end the run."""
    # Ready-made features show which images they have only once they are imported.
    if ("scenes" if recipe.imports else "ingest") not in outputs:
        return LATER
    ingest, limit = outputs["ingest"], recipe.data.max_reject_share
    if recipe.imports:
        found: Container[str] = SceneStore(outputs["scenes"].folder)
    else:
        sources = tables.OF_IMAGES if recipe.scenes.kind == "gold" else (tables.IMAGES,)
        found = {key for table in sources for key in _image_ids(ingest, table)}
    asked = [key for s in splits for key in _image_ids(ingest, tables.questions(s))]
    missing = [key for key in asked if key not in found]
    if len(missing) > limit * len(asked) or len(missing) == len(asked) > 0:
        lacking = "data.features lacks" if recipe.imports else "are missing or unreadable"
        raise InputError(
            f"{len(missing):,} of the {len(asked):,} {' and '.join(map(str, splits))} questions "
            f"are about images that {lacking}, such as {min(missing)!r} "
            f"(data.max_reject_share is {limit:g})"
        )
    return None


def _image_ids(ingest: Dataset, table: str) -> list[str]:
    columns = (read_table(path, ["image_id"])[0] for path in ingest.paths(table))
    return [key for column in columns for key in column.to_numpy().tolist()]
