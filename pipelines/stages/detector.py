"""The detector stage: trains on the training graphs, then scores on the held-out ones."""

from itertools import islice

from scenemill.featurize.annotations import Annotations
from scenemill.featurize.device import release_memory
from scenemill.io.files import read_json
from scenemill.pipelines.stages.context import StageContext
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.dataset import Figures
from scenemill.store.shards import ShardWriter, shard_name
from scenemill.store.tables import VOCABULARY
from scenemill.train import distributed
from scenemill.train.detector.evaluation import evaluate_detector
from scenemill.train.detector.examples import Examples
from scenemill.train.detector.job import train_detector


def run(context: StageContext) -> Figures:
    """Leaves a trained detector's folder. The scores are reported, and choose nothing."""
    settings = context.recipe.detector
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
    writer.rejects += train_detector(examples, vocabulary, context.folder, context.scratch)
    if not distributed.is_main():
        return {}
    held_out = list(islice(annotations.annotated(held_out=True), settings.evaluation_images))
    metrics, rejects = evaluate_detector(context.folder, held_out, context.image_files)
    release_memory()  # extraction may run in other processes
    writer.rejects += rejects
    read = len(examples.files) + len(held_out)
    writer.count("images", read)
    writer.finish()
    scores = {name: round(value, 1) for name, value in metrics.figures().items()}
    return {"trained on": len(examples.files), "scored on": metrics.images, **scores}
