"""The detector stage of a recipe that names a ready detector, and so trains none."""

from scenemill.featurize.detector.inference.interface import vector_size
from scenemill.featurize.ready.folder import fetch_ready, write_ready
from scenemill.featurize.ready.labels import ready_vocabulary
from scenemill.io.files import read_json
from scenemill.pipelines.stages.context import StageContext
from scenemill.recipe import Recipe
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.dataset import Figures
from scenemill.store.tables import VOCABULARY


def check(recipe: Recipe) -> None:
    """Downloads the detector. Raises InputError if it cannot give the recipe's scenes."""
    settings = recipe.detector.ready
    assert settings is not None
    labels = ready_vocabulary(settings.name, recipe.vocabulary.published)
    vector_size(fetch_ready(settings, labels), recipe.scenes)


def run(context: StageContext) -> Figures:
    """Leaves a folder that pins the detector's models and its vocabulary."""
    settings = context.recipe.detector.ready
    assert settings is not None
    vocabulary = read_json(context.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)
    detector = fetch_ready(settings, vocabulary)
    write_ready(detector, context.folder, detector.trained_on(context.image_checksums))
    return {"ready": settings.name}
