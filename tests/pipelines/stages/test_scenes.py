"""The detector and scenes stages, on a miniature output of ingest."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image

from scenemill.featurize.detector.folder import trained_images
from scenemill.featurize.detector.modeling import weights
from scenemill.featurize.vocabulary import build_vocabulary
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.io.files import write_json
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.stages import detector, gold, scenes
from scenemill.pipelines.stages.context import StageContext, build_stage
from scenemill.recipe import Recipe
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.graph import SceneGraph, SceneObject
from scenemill.schema.image import ImageFile
from scenemill.sources.checksums import image_checksum
from scenemill.store import tables
from scenemill.store.dataset import Dataset
from scenemill.store.records import to_table
from scenemill.store.scenes import SceneStore
from scenemill.store.shards import ShardWriter, shard_name

CLASSES, ATTRIBUTES = {"dog": 2, "cat": 1}, {"red": 2, "wet": 1}  # columns 2 and 3 of each
TINY = {
    "architecture": {
        "depth": 10,
        "width": 16,
        "shorter_side": 64,
        "proposals": 8,
        "pooled_size": 1,
    },
    "pretrained": "",
    "steps": 2,
    "learning_rate": 0.001,
    "regions_per_image": 8,
    "loader_workers": 0,
}


def image(image_id, held_out=False):
    return tables.ImageRecord(image_id, 80, 60, "", held_out)


def graph(image_id, name, *attributes):
    objects = [SceneObject("0", name, (10, 20, 50, 60), list(attributes))]
    return SceneGraph(image_id, 80, 60, objects, [])


SHARDS = [
    {
        tables.IMAGES: [image("both"), image("val", held_out=True), image("bare")],
        tables.graphs("gqa"): [graph("both", "dogs", "wet", "odd"), graph("no file", "cat")],
        tables.graphs("visual-genome"): [graph("both", "cat")],
        tables.graphs("gqa", held_out=True): [graph("val", "red cats")],
    },
    {
        tables.IMAGES: [image("genome")],
        tables.graphs("visual-genome"): [graph("genome", "yak")],
    },
    {tables.IMAGES: [image("alone")]},
]


class Stages:
    def __init__(self, folder, shards):
        self.folder, self.files = folder, {}
        for index, shard in enumerate(shards):
            writer = ShardWriter(folder / "ingest", shard_name(index))
            for table, records in shard.items():
                writer.write_table(table, to_table(records, type(records[0])))
            writer.finish()
            for record in shard[tables.IMAGES]:
                Image.radial_gradient("L").resize((80, 60)).save(folder / f"{record.image_id}.png")
                path = str(folder / f"{record.image_id}.png")
                self.files[record.image_id] = ImageFile(record.image_id, path)
        vocabulary = build_vocabulary(CLASSES, ATTRIBUTES, {}, VocabularySettings())
        write_json(folder / "vocabulary" / tables.VOCABULARY, vocabulary)
        self.outputs = {key: Dataset.seal(folder / key, {}, 0) for key in ("ingest", "vocabulary")}

    def run(self, stage, **sections):
        name = stage.__name__.rpartition(".")[2]
        recipe = Recipe.model_validate({"detector": TINY, "scenes": {"min_boxes": 2}} | sections)
        images = self.files, {key: image_checksum(file) for key, file in self.files.items()}
        job = StageContext(recipe, self.folder / name, self.outputs, Execution(1), *images)
        self.outputs[name] = Dataset.seal(job.folder, build_stage(stage, job), 0)
        return self.outputs[name]


def hot_columns(scene):
    return [np.flatnonzero(vector).tolist() for vector in scene.vectors]


def test_gold_scenes_cover_every_image(tmp_path):
    store = SceneStore(Stages(tmp_path, SHARDS).run(gold, scenes={"kind": "gold"}).folder)
    assert {key: hot_columns(scene) for key, scene in store.items()} == {
        "both": [[2, 4 + 1, 4 + 3]],
        "val": [[3, 4 + 2]],
        "genome": [[1]],
        "bare": [],
        "alone": [],
        "no file": [[3]],
    }
    assert store["genome"].boxes.tolist() == [[10, 20, 50, 60]]


def test_the_vocabularys_source_is_preferred(tmp_path):
    sections = {"scenes": {"kind": "gold"}, "vocabulary": {"source": "visual-genome"}}
    store = SceneStore(Stages(tmp_path, SHARDS).run(gold, **sections).folder)
    assert hot_columns(store["both"]) == [[3]]


@pytest.mark.parametrize(("kind", "size"), [("symbolic", 8), ("visual", 128)])
def test_trains_without_held_out_images_and_extracts_all(kind, size, tmp_path):
    stages = Stages(tmp_path, SHARDS)
    trained = stages.run(detector)
    assert trained_images(trained.folder) == {"both", "genome"}
    assert trained.manifest.figures["scored on"] == 1

    Path(stages.files["alone"].path).write_bytes(b"")
    settings = {"kind": kind, "min_boxes": 2, "max_boxes": 2, "images_per_shard": 2}
    output = stages.run(scenes, scenes=settings)
    shapes = {key: scene.vectors.shape for key, scene in SceneStore(output.folder).items()}
    assert shapes == dict.fromkeys(["bare", "both", "genome", "val"], (2, size))
    assert [reject.record for reject in output.records(REJECTS, Reject)] == ["alone"]
    assert output.manifest.figures == {"scenes": 4, "boxes": 8, "vector size": size}


def test_a_worker_loads_the_detector_once(tmp_path):
    stages = Stages(tmp_path, SHARDS)
    stages.run(detector)
    with patch.object(weights, "load_detector", wraps=weights.load_detector) as load:
        stages.run(scenes, scenes={"min_boxes": 2, "images_per_shard": 1})
    assert load.call_count == 1


def test_no_graphs_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no training image has both"):
        Stages(tmp_path, SHARDS[2:]).run(detector)
