import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def step(operation, argument):
    return {"operation": operation, "argument": argument, "dependencies": []}


def question(answer, group, *steps, structural="query"):
    return {
        "question": "What is  this?",
        "imageId": "7",
        "answer": answer,
        "isBalanced": True,
        "types": {"structural": structural, "semantic": "obj", "detailed": "some"},
        "groups": {"global": group},
        "semantic": [step("select", "cat (1)"), *steps],
        "annotations": {"question": {"2": "1"}, "fullAnswer": {}, "answer": {"0": "2"}},
    }


def rows(field, values):
    return [{"questionId": key, field: value} for key, value in values.items()]


FILES = {
    "questions": {
        "01": question("cat", "", step("query", "name")),
        "02": question("yes", None, step("verify color", "red"), structural="verify"),
    },
    "predictions": rows("prediction", {"01": "dog", "02": "yes"}),
    "base": rows("prediction", {"01": "cat", "02": "no"}),
    "choices": {key: {"valid": ["dog", "yes"], "plausible": ["yes"]} for key in ("01", "02")},
    # The object fills the right half of the image, but for a part that lies outside it.
    "scene-graphs": {
        "7": {
            "width": 100,
            "height": 40,
            "objects": {"1": {"name": "cat", "x": 50, "y": 0, "w": 60, "h": 40}},
        }
    },
    "attentions": rows("attention", {"01": [[0, 0], [0.5, 0.5]], "02": [[0.1, 0.7], [0.2, 0]]}),
}
BOXES = rows("attention", {"01": [[0.25, 0, 0.75, 1, 0.8], [0, 0, 0.1, 0.1, 0.2]], "02": []})


@pytest.fixture
def score(scenemill, tmp_path):
    def run(*flags, fails=False, **changes):
        options = []
        for name, content in (FILES | changes).items():
            if content is not None:
                (tmp_path / f"{name}.json").write_text(json.dumps(content))
                options.append(f"--{name}={name}.json")
        return scenemill("score", *options, *flags, fails=fails, cwd=tmp_path)

    return run


def test_every_figure_has_its_worked_value(score):
    found = json.loads(score("--json"))
    expected = {"accuracy": 50, "binary": 100, "open": 0, "consistency": None, "validity": 100}
    # The group named by the empty string counts, and null is no group.
    expected |= {"plausibility": 50, "grounding": 60, "distribution": 0.01}
    expected |= {"acc_h": 100, "err_e": 100}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["accuracy_by"]["words"] == {"3": {"accuracy": 50, "questions": 2}}
    assert list(found["accuracy_by"]["steps"]) == ["1", "2"]  # `query: name` is not counted


def test_attention_on_boxes_counts_by_the_share_of_each_on_the_object(score):
    found = json.loads(score("--json", "--object-attentions", attentions=BOXES))
    assert found["grounding"] == pytest.approx(20)


def test_the_table_says_what_an_absent_metric_needs(score):
    lines = [" ".join(line.split()) for line in score(choices=None).splitlines()]
    assert "validity absent needs a choices file" in lines
    assert "all 1 100.00 1 100.00" in lines


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"predictions": FILES["base"][:1]}, "predictions.json: question 02 has no prediction"),
        ({"base": FILES["base"][1:]}, "base.json: question 01 has no prediction"),
        ({"attentions": FILES["attentions"][:1]}, "question 02 has no attention"),
        ({"attentions": BOXES}, "for rows of boxes, add --object-attentions"),
        ({"scene-graphs": None}, "needs both --attentions and --scene-graphs"),
        ({"scene-graphs": {}}, "scene-graphs.json: no graph of image 7, for question 01"),
        ({"questions": {"9": {"question": "?", "imageId": 7}}}, "question 9 has no answer"),
    ],
)
def test_files_that_do_not_go_together_get_one_message(score, changes, message):
    assert message in score(fails=True, **changes)


def test_every_figure_equals_the_released_evaluators(real_data):
    if not (evaluator := os.environ.get("SCENEMILL_GQA_EVALUATOR")):
        pytest.skip("set SCENEMILL_GQA_EVALUATOR to the released eval.py")
    benchmark = Path(__file__).parents[2] / "benchmarks" / "score.py"
    command = [sys.executable, benchmark, *real_data.glob("gqa-mini/questions/*"), "--json"]
    command += [f"--evaluator={evaluator}", "--unbalanced=0.2", "--noise=0.2", "--noise=0.8"]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert found["figures_compared"] > 100 and found["largest_difference"] <= 0.01


def test_sentences_score_nothing_and_are_told_why(scenemill, tmp_path):
    questions = {
        key: {"question": "?", "imageId": key, "answer": "yes", "types": None} for key in "ab"
    }
    (tmp_path / "q.json").write_text(json.dumps(questions))
    rows = [
        {"questionId": k, "prediction": v} for k, v in {"a": "Yes.", "b": "No", "c": "no"}.items()
    ]
    (tmp_path / "p.jsonl").write_text("\r\n\r\n".join(map(json.dumps, rows)), encoding="utf-8-sig")
    command = ["score", "--questions", tmp_path / "q.json", "--predictions", tmp_path / "p.jsonl"]
    figures, printed = json.loads(scenemill(*command, "--json")), scenemill(*command)
    assert (figures["accuracy"], figures["normalised_accuracy"]) == (0, 50)
    assert "normalised, the accuracy is 50.00" in printed and "1 predictions for other" in printed
