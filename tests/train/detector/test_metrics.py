import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from scenemill.featurize.annotations import Annotation
from scenemill.featurize.detector.inference.extractor import Detected
from scenemill.schema.scene import Scene
from scenemill.store.tables import ImageRecord
from scenemill.train.detector.metrics import DetectionMetrics


def add(metrics, detections, objects):
    """Detections are (boxes, classes, scores, attribute distributions)."""
    boxes, classes, scores, distributions = map(np.array, detections)
    vectors = np.hstack([np.zeros((len(boxes), 4)), distributions])
    scene = Scene("1", 99, 99, boxes.astype(np.float32), scores, vectors)
    true_boxes, *labels = map(np.array, objects)
    truth = Annotation(ImageRecord("1", 99, 99, "", True), true_boxes.astype(np.float32), *labels)
    metrics.add(Detected(scene, classes), truth)


def coco_records(image, boxes, classes):
    sizes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()
    return [
        {"image_id": image, "bbox": box, "category_id": int(column), "area": 1, "iscrowd": 0}
        for box, column in zip(sizes, classes, strict=True)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_map_equals_pycocotools(seed, vocabulary):
    random, metrics = np.random.default_rng(seed), DetectionMetrics(vocabulary)
    truths, results = [], []
    for image in range(12):
        corners = random.uniform(0, 25, (5, 2))
        objects = np.hstack([corners, corners + random.uniform(28, 32, (5, 2))])
        classes = random.integers(2, 4, 5)
        boxes = objects[random.integers(0, 5, 9)] + random.normal(0, 4, (9, 4))
        guesses, scores = random.integers(2, 4, 9), np.sort(random.random(9))[::-1]
        add(metrics, (boxes, guesses, scores, np.ones((9, 8))), (objects, classes, [[-1]] * 5))
        truths += coco_records(image, objects, classes)
        found = coco_records(image, boxes, guesses)
        results += [each | {"score": score} for each, score in zip(found, scores, strict=True)]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(12)],
        "categories": [{"id": 2}, {"id": 3}],
        "annotations": [each | {"id": number} for number, each in enumerate(truths, 1)],
    }
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert metrics.figures()["mAP"] == pytest.approx(100 * evaluation.stats[1])


def test_figures_of_a_worked_example(vocabulary):
    metrics = DetectionMetrics(vocabulary)
    here, there, far, farther = ([x, 0, x + 10, 10] for x in (0, 20, 40, 60))
    falling = np.arange(8, 0, -1)
    detections = ([here, there, [80, 0, 90, 10]], [2, 2, 2], [0.9, 0.8, 0.1], [falling] * 3)
    attributes = [[2, 7], [0, 3], [5, -1], [5, -1]]  # 0 is UNKNOWN
    add(metrics, detections, ([here, there, far, farther], [2, 2, 3, 1], attributes))
    assert metrics.average_precisions() == {2: 100, 3: 0}
    assert metrics.figures() == pytest.approx(
        {"mAP": 50, "weighted mAP": 200 / 3, "attribute rank": (3 + 8 + 4) / 3}
    )
