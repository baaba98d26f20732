import json
import shutil

STAGES = "ingest audit vocabulary programs detector scenes parser shards reasoner evaluate report"


def read(path):
    return json.loads(path.read_text())


def run_again(scenemill, run, folder, *changes):
    options = [word for change in changes for word in ("--set", change)]
    return json.loads(scenemill("run", run.recipe, "--out", folder, "--json", *options))["stages"]


def test_every_testdev_question_is_answered_and_scored_as_score_does(scenemill, trained_run):
    questions = trained_run.sample / "gqa" / "questions" / "testdev_balanced_questions.json"
    predictions = trained_run.folder / "predictions.json"
    assert [row["questionId"] for row in read(predictions)] == sorted(read(questions))
    scored = scenemill("score", "--questions", questions, "--predictions", predictions, "--json")
    expected = read(trained_run.folder / "metrics.json")
    assert expected.pop("guessed") == 0
    assert {key: json.loads(scored)[key] for key in expected} == expected
    assert all(stage in trained_run.printed for stage in STAGES.split())
    assert "select[" in trained_run.printed
    assert json.loads(scenemill("verify", trained_run.folder, "--json"))["faults"] == {}


def test_the_answers_come_from_the_image(trained_run):
    figures = read(trained_run.folder / "outputs" / "evaluate" / "manifest.json")["figures"]
    assert figures["accuracy"] > figures["from_another_image"] + 10


def test_a_second_run_does_nothing_and_a_new_reasoner_shares_the_rest(
    scenemill, trained_run, tmp_path
):
    first = shutil.copytree(trained_run.folder, tmp_path / "first", symlinks=True)
    assert {s["state"] for s in run_again(scenemill, trained_run, first).values()} == {"done"}
    changes = [f"cache={first / 'cache'}", "reasoner.epochs=1"]
    stages = run_again(scenemill, trained_run, tmp_path / "second", *changes)
    names = list(stages)
    assert [n for n in names if stages[n]["state"] == "ran"] == names[names.index("reasoner") :]
    assert read(first / "predictions.json") == read(trained_run.folder / "predictions.json")
    assert read(first / "predictions.json") != read(tmp_path / "second" / "predictions.json")
