"""Extraction as a step of a user's own Beam pipeline."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from scenemill.featurize.detector.inference.interface import source_images
from scenemill.featurize.detector.settings import SceneSettings
from scenemill.featurize.ready.folder import DetectorName, open_detector
from scenemill.io.paths import as_path
from scenemill.pipelines.extraction.shards import ExtractorKey
from scenemill.pipelines.transforms.stores import StoreForm
from scenemill.pipelines.transforms.streams import beam, counted, or_reject
from scenemill.schema.errors import Reject
from scenemill.schema.image import ImageFile
from scenemill.schema.scene import Scene
from scenemill.sources.checksums import image_checksum
from scenemill.store.provenance import SceneLayout

_FILES_AT_ONCE = 512  # enough to fill batches of each shape


@beam.typehints.with_input_types(or_reject(str, os.PathLike, ImageFile))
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
        chosen, labels = self.key.settings, self.key.detector.vocabulary
        layout = SceneLayout(
            chosen.kind, self.key.vector_size, labels.digest, self.key.provenance()
        )
        self.form = StoreForm(
            layout, labels, True, chosen.parquet, chosen.top_k, chosen.images_per_shard
        )

    def expand(self, images: beam.PCollection) -> beam.PCollection:
        batches = images | beam.BatchElements(_FILES_AT_ONCE, _FILES_AT_ONCE)
        return counted(batches | beam.FlatMap(_scenes, self.key), "scenes", Scene)


def _scenes(images: list[Any], key: ExtractorKey) -> Iterator[Any]:
    yield from (image for image in images if isinstance(image, Reject))
    left = [
        image if isinstance(image, ImageFile) else ImageFile(as_path(image).stem, str(image))
        for image in images
        if not isinstance(image, Reject)
    ]
    while left:  # a scene finds its file again by its id, so files with one id take turns
        files: dict[str, ImageFile] = {}
        later = []
        for file in left:
            if file.image_id in files:
                later.append(file)
            files.setdefault(file.image_id, file)
        checksums = {image_id: image_checksum(file) for image_id, file in files.items()}
        sources = {each.image_id: each for each in source_images(key.detector, checksums, {})}
        for found in key.load().scenes(files.values()):
            yield (
                found
                if isinstance(found, Reject)
                else replace(found, source=sources[found.image_id])
            )
        left = later
