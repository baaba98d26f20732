"""A trained detector against annotated images."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from scenemill.featurize.annotations import Annotation
from scenemill.featurize.detector.folder import TrainedDetector
from scenemill.featurize.detector.inference.extractor import Extractor
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.progress import progress_bar
from scenemill.schema.errors import Reject
from scenemill.schema.image import ImageFile
from scenemill.train.detector.metrics import DetectionMetrics

SELECTION = SceneSettings(min_boxes=1, max_boxes=100, score_threshold=0.01)


def evaluate_detector(
    folder: Path, annotations: Sequence[Annotation], files: Mapping[str, ImageFile]
) -> tuple[DetectionMetrics, list[Reject]]:
    """Runs the saved detector as extraction does. Unreadable images are not scored."""
    extractor = Extractor(TrainedDetector.open(folder), SELECTION)
    truths = {annotation.image.image_id: annotation for annotation in annotations}
    metrics, rejects = DetectionMetrics(extractor.vocabulary), []
    with progress_bar("detector: evaluation", len(truths)) as show:
        for done, found in enumerate(extractor.detections(files[key] for key in truths), 1):
            if isinstance(found, Reject):
                rejects.append(found)
            else:
                metrics.add(found, truths[found.scene.image_id])
            show(done)
    return metrics, rejects
