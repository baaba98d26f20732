import pytest

from scenemill.io.files import read_json, write_json
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.stages import vocabulary as stage
from scenemill.pipelines.stages.context import StageContext, build_stage
from scenemill.recipe import Recipe
from scenemill.schema.errors import InputError
from scenemill.schema.graph import Relation, SceneGraph, SceneObject
from scenemill.schema.question import GqaStep, Question
from scenemill.schema.vocabulary import Ontology, Vocabulary
from scenemill.store import tables
from scenemill.store.dataset import Dataset
from scenemill.store.records import to_table
from scenemill.store.shards import ShardWriter, shard_name

GQA, GENOME = tables.graphs("gqa"), tables.graphs("visual-genome")
TRAIN = tables.questions("train")


def graph(image, *names):
    objects = [SceneObject(str(i), name, (0, 0, 1, 1), ["red"]) for i, name in enumerate(names)]
    return SceneGraph(image, 9, 9, objects, [Relation(0, "on", 0)])


def question(image, operation, argument):
    return Question("1", image, "", "yes", (GqaStep(operation, argument, ()),))


SHARDS = [
    {
        GQA: [graph("1", "dogs", "cat")],
        GENOME: [graph("1", "couch", "sofas", "hound")],
        TRAIN: [question("1", "select", "animal (0,1)")],
        tables.graphs("gqa", held_out=True): [graph("2", "yak")],
        tables.questions("val"): [question("2", "verify size", "large")],
    },
    {GQA: [graph("3", "dog")]},
    {TRAIN: [question("4", "verify color", "red")]},
]


def run(tmp_path, shards, **recipe):
    for index, shard in enumerate(shards):
        writer = ShardWriter(tmp_path / "ingest", shard_name(index))
        for table, records in shard.items():
            writer.write_table(table, to_table(records, type(records[0])))
        writer.finish()
    inputs = {"ingest": Dataset.seal(tmp_path / "ingest", {}, 0)}
    job = StageContext(
        Recipe.model_validate(recipe), tmp_path / "out", inputs, Execution(1), {}, {}
    )
    figures = build_stage(stage, job)
    sealed = Dataset.seal(job.folder, figures, 0)
    assert sealed.manifest.files.keys() == {tables.VOCABULARY, tables.ONTOLOGY}
    vocabulary = read_json(job.folder / tables.VOCABULARY, Vocabulary)
    return vocabulary, read_json(job.folder / tables.ONTOLOGY, Ontology), figures


def test_only_training_data_counts(tmp_path):
    vocabulary, ontology, figures = run(tmp_path, SHARDS)
    assert (vocabulary.classes.names[2:], vocabulary.classes.counts[2:]) == (("dog", "cat"), (2, 1))
    assert vocabulary.attributes.counts == (0, 0, 3)
    hypernyms = {"cat": ("animal",), "dog": ("animal",)}
    assert ontology == Ontology({"red": ("color",)}, hypernyms, {"on": "spatial"})
    assert (figures["classes"], figures["objects with a class (%)"]) == (4, 100)


def test_visual_genome_takes_its_aliases_and_leaves_the_ids_to_gqa(tmp_path):
    (tmp_path / "aliases.txt").write_text("sofa,couch\n")
    genome = {"objects": tmp_path / "objects.json", "object_aliases": tmp_path / "aliases.txt"}
    vocabulary, ontology, _ = run(
        tmp_path, SHARDS, vocabulary={"source": "visual-genome"}, data={"visual_genome": genome}
    )
    assert vocabulary.classes.names[2:] == ("sofa", "hound")
    assert ontology.hypernyms.keys() == {"cat", "dog"}


def test_without_graphs_the_lists_must_be_named(tmp_path):
    with pytest.raises(InputError, match="no training scene graphs"):
        run(tmp_path, SHARDS[2:])
    (tmp_path / "objects_vocab.txt").write_text("emu\n")
    (tmp_path / "attributes_vocab.txt").write_text("tall\n")
    given = Ontology({"tall": ("height",)}, {}, {})
    write_json(tmp_path / tables.ONTOLOGY, given)
    settings = {"published": tmp_path, "ontology": tmp_path}
    vocabulary, ontology, _ = run(tmp_path, SHARDS[2:], vocabulary=settings)
    assert (vocabulary.classes.names[0], ontology) == ("emu", given)
