import numpy as np

from scenemill.featurize.annotations import PADDING, Annotation
from scenemill.featurize.gold import gold_scene
from scenemill.store.tables import ImageRecord
from tests.train.reasoner.toy import LABELS, VOCABULARY


def test_a_gold_scene_holds_every_label_and_relation_of_its_graph():
    classes = np.array(list(map(VOCABULARY.classes.column, ("cat", "bag"))))
    red, large = map(VOCABULARY.attributes.column, ("red", "large"))
    edges = np.array([[0, VOCABULARY.relations.column("holding"), 1]])
    attributes = np.array([[red, large], [PADDING, PADDING]])
    image = ImageRecord("1", 9, 9, "", False)
    scene = gold_scene(Annotation(image, np.ones((2, 4)), classes, attributes, edges), VOCABULARY)
    held = [{LABELS[column] for column in np.flatnonzero(row)} for row in scene.vectors]
    assert held == [{"cat", "red", "large"}, {"bag"}]
    assert scene.relations.tolist() == edges.tolist()
