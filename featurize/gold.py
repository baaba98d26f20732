"""Gold scenes: what a perfect detector would see."""

import numpy as np

from scenemill.featurize.annotations import PADDING, Annotation
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import Vocabulary


def gold_scene(annotation: Annotation, vocabulary: Vocabulary) -> Scene:
    """Every annotated box in its graph's order, with a 1 for its class and each attribute.

    The scene keeps the graph's relations.
    """
    count, classes = len(annotation.boxes), len(vocabulary.classes)
    vectors = np.zeros((count, classes + len(vocabulary.attributes)), np.float16)
    vectors[np.arange(count), annotation.classes] = 1
    rows, places = np.nonzero(annotation.attributes != PADDING)
    vectors[rows, classes + annotation.attributes[rows, places]] = 1
    image, scores = annotation.image, np.ones(count, np.float32)
    return Scene(
        image.image_id,
        image.width,
        image.height,
        annotation.boxes,
        scores,
        vectors,
        annotation.relations,
    )
