import base64
import json
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from scenemill.pipelines.run.scheduler import Runner
from scenemill.schema.errors import InputError

RANDOM = {"pretrained": ""}
GOLD = {"kind": "gold"}


def refusal(recipe, folder):
    """The message, and the stages that were begun before it."""
    with pytest.raises(InputError) as raised:
        Runner(recipe, folder).run()
    return str(raised.value), {path.name.split("-")[0] for path in folder.glob("cache/*-*/")}


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), ("", "empty"), ("[]", "array"), ('{"1": {"objects": 3}}', "not hold")],
)
def test_a_missing_or_foreign_annotation_file_is_refused_at_once(gqa, tmp_path, content, cause):
    recipe, path = gqa.recipe(detector=RANDOM), gqa.folder / "testdev_questions.json"
    path.unlink() if content is None else path.write_text(content)
    message, _ = refusal(recipe, tmp_path / "run")
    assert str(path) in message and cause in message
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        (lambda file: {"reasoner": {"word_vectors": {"glove": file}}}, "300 numbers, found 2"),
        (lambda file: {"parser": {"word_vectors": {"glove": file}}}, "300 numbers, found 2"),
        (lambda file: {"vocabulary": {"published": file}}, "gqa_vocab_taxo.json"),
        (lambda file: {"vocabulary": {"ontology": file}}, "expected a folder"),
        (lambda file: {"detector": {"pretrained_file": file}}, "safetensors"),
        (lambda file: {"data": {"features": file}}, "not a feature file"),
    ],
)
def test_a_file_that_a_later_stage_could_not_use_is_refused_at_once(gqa, tmp_path, section, cause):
    (file := tmp_path / "short.txt").write_text("cat 0.1 0.2\n")
    message, begun = refusal(gqa.recipe(**{"detector": RANDOM} | section(file)), tmp_path / "run")
    assert str(file) in message and cause in message
    assert not begun


def test_weights_of_another_network_are_refused_at_once(gqa, tmp_path):
    save_file({"conv1.weight": torch.zeros(1)}, weights := tmp_path / "other.safetensors")
    detector = {"pretrained_file": weights, "architecture": {"depth": 10, "width": 16}}
    message, begun = refusal(gqa.recipe(detector=detector), tmp_path / "run")
    assert str(weights) in message and "conv1.weight" in message and not begun


def test_a_missing_package_stops_only_the_runs_that_reach_it(gqa, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "detectron2", None)
    monkeypatch.setitem(sys.modules, "transformers", None)
    message, begun = refusal(gqa.recipe(), tmp_path / "a")
    assert "needs detectron2" in message and not begun
    message, begun = refusal(gqa.recipe(scenes=GOLD, parser={"pretrained": "x"}), tmp_path / "a")
    assert "needs transformers" in message and not begun
    assert Runner(gqa.recipe(), tmp_path / "a").run("vocabulary")[-1].state == "ran"
    assert Runner(gqa.recipe(scenes=GOLD), tmp_path / "a").run("scenes")[-1].state == "ran"
    message, begun = refusal(gqa.recipe(), tmp_path / "a")  # now with a cache
    assert "needs detectron2" in message and "audit" not in begun


@pytest.mark.parametrize(
    ("gone", "limit", "cause"),
    [
        ([6], 0.1, "1 of the 1 testdev questions"),
        ([2, 5], 0.3, "2 of the 5 train and val questions"),
        ([1, 2, 3, 4, 5], 1, "5 of the 5 train and val questions"),
    ],
)
def test_questions_without_images_stop_the_run_after_ingest(gqa, tmp_path, gone, limit, cause):
    for number in gone:
        (gqa.folder / "images" / f"{number}.jpg").unlink()
    recipe = gqa.recipe({"max_reject_share": limit}, detector=RANDOM)
    message, begun = refusal(recipe, tmp_path / "run")
    assert cause in message and f"such as '{gone[0]}'" in message
    assert begun == {"ingest"}


def test_as_many_missing_images_as_the_recipe_allows_pass(gqa, tmp_path):
    (gqa.folder / "images" / "2.jpg").unlink()
    gqa.write("train_sceneGraphs.json", {str(number): gqa.graph(number) for number in (1, 3, 4)})
    recipe = gqa.recipe({"max_reject_share": 0.2}, scenes=GOLD)
    counts = Runner(recipe, tmp_path / "run").run("shards")[-1].output.manifest.counts
    assert counts["rejected: no scene"] == 1


def test_a_scored_split_without_answers_stops_the_run_after_ingest(gqa, tmp_path):
    unanswered = {"06": {"question": "What is it?", "imageId": "6"}}
    (gqa.folder / "testdev_questions.json").write_text(json.dumps(unanswered))
    message, begun = refusal(gqa.recipe(detector=RANDOM), tmp_path / "run")
    assert message == "data.gqa.testdev: question 06 has no answer to score against"
    assert begun == {"ingest"}


def test_a_missing_spacy_model_is_refused_at_once(gqa, tmp_path):
    reasoner = {"word_vectors": {"spacy_model": "no_such_model"}}
    message, begun = refusal(gqa.recipe(scenes=GOLD, reasoner=reasoner), tmp_path / "run")
    assert "no_such_model" in message and not begun


def test_features_of_other_images_stop_the_run_before_any_training(gqa, tmp_path):
    boxes, vectors = (base64.b64encode(np.ones(n, np.float32)).decode() for n in (4, 2048))
    (path := tmp_path / "features.tsv").write_text(f"1\t40\t30\t1\t{boxes}\t{vectors}\n")
    recipe = gqa.recipe({"features": path}, scenes={"kind": "visual"})
    message, begun = refusal(recipe, tmp_path / "run")
    assert "4 of the 5 train and val questions are about images that data.features lacks" in message
    assert "scenes" in begun and "parser" not in begun


def test_a_damaged_table_is_reported_as_damage(gqa, tmp_path):
    recipe = gqa.recipe(scenes=GOLD)
    (table,) = Runner(recipe, tmp_path).run("audit")[0].output.paths("questions/val")
    table.write_bytes(table.read_bytes()[::-1])
    assert refusal(recipe, tmp_path)[0].startswith(f"{table}: wrong checksum")


@pytest.mark.parametrize("kind", ["symbolic", "gold"])
def test_a_vocabulary_that_has_none_of_the_objects_is_refused(gqa, tmp_path, kind):
    (tmp_path / "objects_vocab.txt").write_text("okapi")
    (tmp_path / "attributes_vocab.txt").write_text("red")
    recipe = gqa.recipe(detector=RANDOM, vocabulary={"published": tmp_path}, scenes={"kind": kind})
    with pytest.raises(InputError, match="none of the 8 training objects has a class"):
        Runner(recipe, tmp_path / "run").run(until="scenes")
