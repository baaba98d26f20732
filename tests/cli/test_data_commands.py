import json

import pytest

STEPS = [
    {"operation": "select", "argument": "dogs (7)", "dependencies": []},
    {"operation": "exist", "argument": "?", "dependencies": [0]},
]
GOOD = {"question": "Any dogs?", "imageId": 1, "answer": "yes", "semantic": STEPS}
BAD = GOOD | {"semantic": [STEPS[0], STEPS[1] | {"operation": "count"}]}


@pytest.fixture
def questions(tmp_path):
    (tmp_path / "q é.json").write_text(json.dumps({"2": GOOD, "3": BAD, "01": GOOD}))
    return tmp_path / "q é.json"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_programs_writes_each_question_or_its_reason(scenemill, questions, tmp_path):
    figures = scenemill("programs", questions, "--out", tmp_path / "p.jsonl", "--json")
    assert json.loads(figures) == {"questions": 3, "converted": 2, "rejected": 1}
    rows = lines(tmp_path / "p.jsonl")
    assert [row["question_id"] for row in rows] == ["01", "2"]
    assert [(s["operation"], s["concepts"]) for s in rows[0]["program"]] == [
        ("exist", []),
        ("select", ["dog"]),
    ]
    (reject,) = lines(tmp_path / "p.rejects.jsonl")
    assert reject["record"] == "3" and "count" in reject["detail"]


def test_score_reads_a_submission(scenemill, questions, tmp_path):
    rows = [{"questionId": key, "prediction": "yes"} for key in ("01", 2)]
    (tmp_path / "p.json").write_text(json.dumps(rows))
    command = ["score", "--questions", questions, "--predictions", tmp_path / "p.json", "--json"]
    assert "question 3 has no prediction" in scenemill(*command, fails=True)
    (tmp_path / "p.json").write_text(json.dumps([*rows, {"questionId": "3", "prediction": "no"}]))
    assert json.loads(scenemill(*command))["accuracy"] == pytest.approx(200 / 3)


def test_audit_counts_labels_and_defects_and_shows_text_as_text(scenemill, tmp_path):
    box = {"x": 0, "y": 0, "w": 5, "h": 5}
    names = ["dog", "Dog", "dog", "[bold]cat"]
    objects = [box | {"object_id": n, "names": [name], "x": 9 * n} for n, name in enumerate(names)]
    objects.append(box | {"object_id": 9, "names": ["\x1b[2Jghost"], "w": 0})
    (tmp_path / "objects.json").write_text(json.dumps([{"image_id": 1, "objects": objects}]))
    report = json.loads(scenemill("audit", tmp_path, "--json"))
    assert report["counts"]["objects"].items() >= {"read": 5, "kept": 4, "rejected": 1}.items()
    assert report["labels"]["visual-genome names"] == {
        "distinct": 2,
        "used_once": 1,
        "covering": {"50%": 1, "90%": 2, "99%": 2},
        "commonest": {"dog": 3, "[bold]cat": 1},
    }
    assert report["defects"]["empty box"]["examples"][0]["record"] == "1/9"
    shown = scenemill("audit", tmp_path)
    assert "[bold]cat" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"1": {"question": "Wh', "cut short"),
        ('{"1": {"width": 3}}', "does not hold GQA questions"),
    ],
)
def test_a_bad_file_gets_one_message(scenemill, questions, tmp_path, content, cause):
    questions.write_text(content)
    message = scenemill("programs", questions, "--out", tmp_path / "p.jsonl", fails=True)
    assert str(questions) in message and cause in message
    assert [path.name for path in tmp_path.iterdir()] == [questions.name]


def test_init_keeps_a_recipe_that_was_edited(scenemill, tmp_path):
    (tmp_path / "train_questions.json").write_text("{}")
    (tmp_path / "r.toml").write_text("# mine")
    assert "--force" in scenemill(
        "init", "--gqa", tmp_path, "--out", tmp_path / "r.toml", fails=True
    )
    assert (tmp_path / "r.toml").read_text() == "# mine"
