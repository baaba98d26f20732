import json
import shutil
from dataclasses import replace
from random import Random

import pytest

from scenemill.pipelines.analysis import predicting
from scenemill.pipelines.analysis.predicting import predict_file
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.extraction import extract
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import load_recipe
from scenemill.schema.errors import InputError
from scenemill.sources.gqa.predictions import read_predictions
from scenemill.store.keys import UniqueKeys
from scenemill.store.scenes import SceneStore


def predict(run, folder, questions):
    (folder / "q.json").write_text(json.dumps(questions))
    figures = predict_file(replace(run), folder / "q.json", folder / "out.json")  # nothing recalled
    return figures, read_predictions(folder / "out.json")


def test_bare_questions_in_small_batches_get_the_runs_own_answers(
    run, testdev, predictions, tmp_path, monkeypatch
):
    monkeypatch.setattr(predicting, "BATCH", 70)
    monkeypatch.setattr(predicting, "WINDOW", 150)
    bare = {key: {name: q[name] for name in ("question", "imageId")} for key, q in testdev.items()}
    figures, answers = predict(run, tmp_path, bare)
    assert answers == predictions and list(answers) == list(bare)
    assert figures == {"questions": len(bare), "answered": len(bare), "guessed": 0}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.json", "q.json"]


def test_the_command_guesses_what_it_cannot_answer_and_lists_it(
    scenemill, run, testdev, predictions, tmp_path
):
    key, fine = next(iter(testdev.items()))
    odd = {"a": fine | {"imageId": "other"}, "b": fine | {"question": "?"}, "c": {"imageId": "1"}}
    (tmp_path / "q.json").write_text(json.dumps({key: fine, **odd}))
    command = ["predict", "q.json", "--run", run.folder, "--out", "p.json"]
    assert "1 of its 4 questions have no scene" in scenemill(*command, cwd=tmp_path, fails=True)
    printed = scenemill(*command, "--max-reject-share", 0.25, cwd=tmp_path)
    assert "p.rejects.jsonl" in printed
    assert json.loads((tmp_path / "p.json").read_text()) == [
        {"questionId": key, "prediction": predictions[key]},
        *({"questionId": other, "prediction": run.answerer.guess} for other in odd),
    ]
    rejects = map(json.loads, (tmp_path / "p.rejects.jsonl").read_text().splitlines())
    assert {reject["record"]: reject["reason"] for reject in rejects} == {
        "a": "no scene, so guessed",
        "b": "cannot be parsed, so guessed",
        "c": "malformed record",
    }


def test_a_file_of_nothing_but_guesses_is_not_written(run, tmp_path):
    with pytest.raises(InputError, match="1 of its 1 questions have no scene"):
        predict(run, tmp_path, {"1": {"question": "What is it?", "imageId": "other"}})
    assert [path.name for path in tmp_path.iterdir()] == ["q.json"]


def test_a_null_in_a_field_that_is_not_used_changes_nothing(run, testdev, predictions, tmp_path):
    key, fine = next(iter(testdev.items()))
    odd = [{"semantic": None}, {"types": None}, {"answer": 2}, {"groups": 7}, {"semantic": "x"}]
    figures, answers = predict(run, tmp_path, {str(n): fine | each for n, each in enumerate(odd)})
    assert (figures["guessed"], set(answers.values())) == (0, {predictions[key]})


def test_the_runs_own_store_serves_beside_another(run, trained_run, testdev, predictions, tmp_path):
    key, fine = next(iter(testdev.items()))
    shutil.copy(trained_run.sample / f"gqa/images/{fine['imageId']}.jpg", tmp_path / "new.jpg")
    extract(
        tmp_path / "new.jpg", run.output("detector").folder, tmp_path / "more", run.recipe.scenes
    )
    both = replace(run, scenes=tmp_path / "more")
    figures, answers = predict(both, tmp_path, testdev | {"x": fine | {"imageId": "new"}})
    assert answers == predictions | {"x": predictions[key]}
    assert figures == {"questions": len(answers), "answered": len(answers), "guessed": 0}


def test_shuffled_questions_read_each_scene_about_once(run, testdev, tmp_path, monkeypatch):
    monkeypatch.setattr(predicting, "BATCH", len(testdev) // 2 + 1)
    read, get = [], SceneStore.read
    monkeypatch.setattr(SceneStore, "read", lambda s, key: read.append(key) or get(s, key))
    predict(run, tmp_path, dict(Random(0).sample(list(testdev.items()), len(testdev))))
    assert len(read) - len({question["imageId"] for question in testdev.values()}) in (0, 1)


def test_answers_stay_right_when_the_run_forgets_earlier_ones(
    run, testdev, predictions, tmp_path, monkeypatch
):
    monkeypatch.setattr("scenemill.pipelines.analysis.trained_run._REMEMBERED", 100)
    monkeypatch.setattr(predicting, "BATCH", 60)
    twice = testdev | {f"again {key}": question for key, question in testdev.items()}
    expected = predictions | {f"again {key}": answer for key, answer in predictions.items()}
    assert predict(run, tmp_path, twice)[1] == expected


def test_only_predictions_are_written_over(run, testdev, tmp_path):
    some = dict(list(testdev.items())[:3])
    assert predict(run, tmp_path, some) == predict(run, tmp_path, some)
    with pytest.raises(InputError, match=r"q\.json: is or holds the input"):
        predict_file(run, tmp_path / "q.json", tmp_path / "q.json")


def test_a_run_that_lacks_a_stage_says_so(run, testdev, tmp_path):
    with pytest.raises(InputError, match="stage scenes is missing"):
        predict(replace(run, outputs={}), tmp_path, testdev)
    with pytest.raises(InputError, match="not the folder of a run"):
        TrainedRun.open(tmp_path)


def test_a_stage_made_from_an_older_output_is_left_out(run, tmp_path):
    record = json.loads((run.folder / "run.json").read_text())
    for stage in record.values():
        stage["folder"] = str(run.folder / stage["folder"])
    record["scenes"]["parts"]["the output of detector"] = "another"
    (tmp_path / "run.json").write_text(json.dumps(record))
    shutil.copy(run.folder / "recipe.resolved.toml", tmp_path)
    kept = TrainedRun.open(tmp_path).outputs.keys()
    assert {"detector", "parser"} <= kept and not {"scenes", "reasoner"} & kept


def test_an_id_repeated_in_a_later_batch_is_named():
    guard = UniqueKeys("q.json")
    guard.admit(["1", "02"])
    with pytest.raises(InputError, match="the key '02' occurs twice"):
        guard.admit(["2", "02"])


def test_old_models_do_not_answer_under_a_new_recipe(trained_run, tmp_path):
    folder = shutil.copytree(trained_run.folder, tmp_path / "run", symlinks=True)
    changed = Runner(load_recipe(trained_run.recipe, ["reasoner.seed=7"]), folder)
    changed.run(until="vocabulary")
    assert "parser" in TrainedRun.open(folder).outputs
    with pytest.raises(InputError, match="reasoner is missing or stale"):
        TrainedRun.open(folder).output("reasoner")
    assert {s.name: s.why for s in changed.status()}["reasoner"] == "changed: reasoner.seed"

    Runner(load_recipe(trained_run.recipe), folder).run(until="vocabulary")
    assert "reasoner" in TrainedRun.open(folder).outputs
