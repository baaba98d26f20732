"""Which outputs of format 1 a fault may have spoiled. They open, but `run` makes them again."""

from scenemill.io.files import read_json
from scenemill.recipe import Recipe
from scenemill.schema.counts import reasons
from scenemill.schema.vocabulary import Vocabulary
from scenemill.sources.graph_builder import WRONG_SIZE
from scenemill.sources.vocabularies import is_background
from scenemill.store.dataset import Dataset
from scenemill.store.tables import VOCABULARY


def ingest(recipe: Recipe, output: Dataset) -> bool:
    """Boxes were not scaled to resized images, and a list could hold too few images out."""
    return bool(recipe.data.held_out) or WRONG_SIZE in reasons(output.manifest.counts, "mended")


def vocabulary(_: Recipe, output: Dataset) -> bool:
    """A list's `__background__` shifted every label."""
    labels = read_json(output.folder / VOCABULARY, Vocabulary)
    return any(is_background(each.names[0]) for each in (labels.classes, labels.attributes))


def scenes(recipe: Recipe, _: Dataset) -> bool:
    """Feature files could be misread, and gold scenes left out graphs without a photograph."""
    return recipe.imports or recipe.scenes.kind == "gold"


def reasoner(recipe: Recipe, _: Dataset) -> bool:
    """0.1.0 gave some of CCO's steps another question's scene, and left no mark of its release."""
    return recipe.reasoner.model == "cco"
