"""Extraction as a step of a user's own Beam pipeline."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import DetectorName, open_detector
from scenemill.io.paths import as_path
from scenemill.pipelines.extraction.shards import ExtractorKey
from scenemill.progress import root_log_muted
from scenemill.schema.image import ImageFile

with root_log_muted():
    import apache_beam as beam

_FILES_AT_ONCE = 512  # enough to fill batches of each shape


class ExtractScenes(beam.PTransform):
    """Paths of images, or `ImageFile`s, in; a `Scene` or a `Reject` for each out.

    The arguments are those of `extract`.
    """

    def __init__(
        self,
        detector: DetectorName = "zero-shot",
        settings: SceneSettings | Mapping[str, Any] | None = None,
        vocabulary: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        self.key = ExtractorKey.of(
            open_detector(detector, vocabulary), SceneSettings.checked(settings or {}, "settings")
        )

    def expand(self, images: beam.PCollection) -> beam.PCollection:
        batches = images | beam.BatchElements(_FILES_AT_ONCE, _FILES_AT_ONCE)
        return batches | beam.FlatMap(_scenes, self.key)


def _scenes(images: list[Any], key: ExtractorKey) -> Iterator[Any]:
    files = (
        image if isinstance(image, ImageFile) else ImageFile(as_path(image).stem, str(image))
        for image in images
    )
    return key.load().scenes(files)
