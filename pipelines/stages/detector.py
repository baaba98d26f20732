"""The detector stage: trains on the training graphs, then scores on the held-out ones."""

from itertools import islice

from scenemill.featurize.annotations import Annotations
from scenemill.featurize.detector.folder import (
    TRAINED_CHECKSUMS,
    TrainedDetector,
    trained_checksums,
)
from scenemill.featurize.device import release_memory
from scenemill.io.files import read_json, write_json
from scenemill.pipelines.stages.context import StageContext
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.dataset import Figures
from scenemill.store.shards import ShardWriter, shard_name
from scenemill.store.tables import VOCABULARY
from scenemill.train import distributed
from scenemill.train.detector.evaluation import evaluate_detector
from scenemill.train.detector.examples import Examples
from scenemill.train.detector.fine_tuning import shared_rows
from scenemill.train.detector.job import train_detector
from scenemill.train.detector.start import with_start


def run(context: StageContext) -> Figures:
    """Leaves a trained detector's folder. The scores are reported, and choose nothing."""
    settings, start = with_start(context.recipe.detector)
    vocabulary = read_json(context.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)
    annotations = Annotations(
        context.inputs["ingest"], vocabulary, context.recipe.vocabulary.source
    )
    examples = Examples(
        annotations.annotated(held_out=False), context.image_files, vocabulary, settings
    )
    if not examples.files:
        raise InputError("detector: no training image has both a file and a graph with objects")
    writer = ShardWriter(context.folder, shard_name(0))
    writer.rejects += train_detector(examples, vocabulary, context.folder, context.scratch, start)
    if not distributed.is_main():
        return {}
    contents = {context.image_checksums[file.image_id] for file in examples.files}
    contents |= trained_checksums(start.folder) if isinstance(start, TrainedDetector) else set()
    write_json(context.folder / TRAINED_CHECKSUMS, sorted(contents))
    held_out = list(islice(annotations.annotated(held_out=True), settings.evaluation_images))
    seen = (
        start.trained_on({a.image.image_id: a.image.sha256 for a in held_out}) if start else set()
    )
    held_out = [each for each in held_out if each.image.image_id not in seen]
    metrics, rejects = evaluate_detector(context.folder, held_out, context.image_files)
    release_memory()  # extraction may run in other processes
    writer.rejects += rejects
    read = len(examples.files) + len(held_out)
    writer.count("images", read)
    writer.finish()
    scores = {name: round(value, 1) for name, value in metrics.figures().items()}
    figures: Figures = {"trained on": len(examples.files), "scored on": metrics.images, **scores}
    if start:
        figures["classes kept"] = len(shared_rows(start.vocabulary.classes, vocabulary.classes))
        figures["not scored, as its start trained on them"] = len(seen)
    return figures
