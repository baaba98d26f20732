"""The scenes stage of a recipe with gold scenes, which reads graphs and needs no photographs."""

from functools import partial

from scenemill.featurize.annotations import Annotations
from scenemill.featurize.gold import gold_scene
from scenemill.io.files import read_json
from scenemill.pipelines.engine.jobs import Shards
from scenemill.pipelines.stages.context import StageContext
from scenemill.pipelines.stages.scenes import finish
from scenemill.schema.vocabulary import Vocabulary
from scenemill.store.scenes.writing import describe_store, write_scenes
from scenemill.store.shards import ShardWriter
from scenemill.store.tables import VOCABULARY

__all__ = ["finish", "split"]


def split(context: StageContext) -> Shards:
    """A scene for every graph, and one without boxes for an image that has none."""
    vocabulary = read_json(context.inputs["vocabulary"].folder / VOCABULARY, Vocabulary)
    size = len(vocabulary.classes) + len(vocabulary.attributes)
    describe_store(context.folder, "gold", size, vocabulary)
    annotations = Annotations(
        context.inputs["ingest"], vocabulary, context.recipe.vocabulary.source
    )
    task = partial(_write, annotations, context.recipe.scenes.parquet)
    return Shards("scenes", context.folder, dict.fromkeys(annotations.shards, task))


def _write(annotations: Annotations, parquet: bool, writer: ShardWriter) -> None:
    found = annotations.read(writer.shard, False) + annotations.read(writer.shard, True)
    scenes = [gold_scene(each, annotations.vocabulary) for each in found]
    writer.counts["boxes"] += sum(len(scene.boxes) for scene in scenes)
    write_scenes(writer, scenes, parquet, annotations.vocabulary)
