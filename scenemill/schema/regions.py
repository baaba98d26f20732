"""An image's boxes as files hold them: named arrays, of which each layout has some."""

from dataclasses import dataclass

import numpy as np

Arrays = dict[str, np.ndarray]

BOXES = "boxes"  # (n, 4) corners in pixels
FEATURES = "features"  # (n, size) region features
CLASS_IDS, CLASS_SCORES = "class_ids", "class_scores"  # (n,) each
ATTRIBUTE_IDS, ATTRIBUTE_SCORES = "attribute_ids", "attribute_scores"  # (n,) each
CLASS_DISTRIBUTIONS = "class_distributions"  # (n, classes)
ATTRIBUTE_LOGITS = "attribute_logits"  # (n, attributes)

NO_LABEL = -1  # the id that LXMERT's losses pass over

DETECTIONS = (CLASS_IDS, CLASS_SCORES, ATTRIBUTE_IDS, ATTRIBUTE_SCORES)
DISTRIBUTIONS = (CLASS_DISTRIBUTIONS, ATTRIBUTE_LOGITS)


@dataclass(frozen=True)
class Regions:
    """One image of a feature file or of a store."""

    image_id: str
    width: int
    height: int
    arrays: Arrays
    mended: tuple[str, ...] = ()  # how a reader had to change it
