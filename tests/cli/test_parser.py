import json

import pytest

from scenemill.pipelines.parsing.questions import PARSED, ParsedQuestion
from scenemill.schema.program import describe
from scenemill.store.dataset import Dataset

SMALL = ("--set", "steps=150", "--set", "parser.architecture={width=32, encoder_layers=1}")
NAMES = ["dog", "cup", "tree", "hat", "car", "bus", "pear", "sofa"]


def choice(name, asked="red or blue", options="red|blue", text=None):
    semantic = [
        {"operation": "select", "argument": f"{name} (1)", "dependencies": []},
        {"operation": "choose color", "argument": options, "dependencies": [0]},
    ]
    return {"imageId": "1", "question": text or f"Is the {name} {asked}?", "semantic": semantic}


def write(path, questions):
    path.write_text(json.dumps({f"{path.stem}{n}": q for n, q in enumerate(questions)}))
    return path


@pytest.fixture(scope="module")
def trained(scenemill, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parser")
    first = write(folder / "a.json", [*map(choice, NAMES), choice("dog"), choice("dog", text="?")])
    second = write(folder / "b.json", [choice(name, "blue or red") for name in NAMES])
    printed = scenemill("parser", "train", first, second, "--out", folder / "m", *SMALL, "--json")
    return folder / "m", json.loads(printed)


def test_train_uses_every_file_and_accounts_for_every_question(trained):
    model, figures = trained
    assert figures == {
        "questions": 16,
        "questions read": 18,
        "train: used": 16,
        "train: repeated": 1,
        "rejected": 1,
        "rejected: question has no words": 1,
    }
    assert [reject["record"] for reject in json.loads((model / "rejects.json").read_text())] == [
        "a9"
    ]


def test_test_scores_in_both_orders_and_tells_new_wordings(scenemill, trained, tmp_path):
    questions = [
        choice("dog"),
        choice("cup", options="blue|red"),
        choice("zebra"),
        choice("yak", text="Is the llama red or blue?"),
        choice("dog") | {"semantic": []},
    ]
    path = write(tmp_path / "q.json", questions)
    figures = json.loads(scenemill("parser", "test", path, "--model", trained[0], "--json"))
    expected = {"questions": 4, "exact_match": 75, "strict_exact_match": 50, "well_formed": 100}
    assert figures.items() >= (expected | {"rejected: no program": 1, "round_trip": 100}).items()
    assert figures["new_wordings"].items() >= {"questions": 2, "exact_match": 50}.items()
    assert figures["new_programs"]["questions"] == 2
    assert figures["errors_by_operation"]["select"]["concept"] == 1


def test_parse_needs_no_programs(scenemill, trained, tmp_path):
    path = write(tmp_path / "q.json", [choice("zebra") | {"semantic": []}])
    scenemill("parser", "parse", path, "--model", trained[0], "--out", tmp_path / "out")
    (row,) = Dataset.open(tmp_path / "out").records(PARSED, ParsedQuestion)
    assert describe(row.program) == "query[color: blue|red](select[zebra])"


def test_train_leaves_a_folder_of_other_files_alone(scenemill, tmp_path):
    path = write(tmp_path / "q.json", [choice("dog")])
    assert "holds the input" in scenemill("parser", "train", path, "--out", tmp_path, fails=True)
