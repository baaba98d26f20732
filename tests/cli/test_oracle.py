import json

import pytest
import typer
from typer.testing import CliRunner

from scenemill.cli.oracle import oracle
from scenemill.io.files import write_json
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import Ontology
from scenemill.sources.gqa.predictions import read_predictions
from scenemill.train.fol.job import MOST_OBJECTS

DOG = {"name": "dogs", "x": 0, "y": 0, "w": 5, "h": 5}
GRAPHS = {"7": {"width": 9, "height": 9, "objects": {"1": DOG}}}


def question(name, last="exist", image="7"):
    semantic = [
        {"operation": "select", "argument": f"{name} (1)", "dependencies": []},
        {"operation": last, "argument": "?", "dependencies": [0]},
    ]
    return {"question": "Is there one?", "imageId": image, "semantic": semantic}


def run(folder, questions, *options, out="out.json"):
    write_json(folder / "q.json", questions)
    write_json(folder / "g.json", GRAPHS)
    paths = {"--questions": "q.json", "--scene-graphs": "g.json", "--out": out}
    app = typer.Typer()
    app.command()(oracle)
    arguments = [f"{flag}={folder / name}" for flag, name in paths.items()]
    return CliRunner().invoke(app, [*arguments, *options])


def test_every_question_gets_a_prediction_and_is_counted(tmp_path):
    questions = {
        "01": question("dog"),
        "02": question("dog", image="8"),
        "03": question("dog", last="count"),
        "04": question("cat"),
        "05": {"imageId": "7"},
    }
    figures = json.loads(run(tmp_path, questions, "--json").stdout)
    assert (figures["questions"], figures["answered"], figures["unanswered"]) == (5, 2, 3)
    reasons = ["no scene graph", "unknown operation", "malformed record"]
    assert figures["reasons"] == dict.fromkeys(reasons, 1)
    unknown = dict.fromkeys(["02", "03", "05"], "unknown")
    assert read_predictions(tmp_path / "out.json") == {"01": "yes", "04": "no", **unknown}
    assert "03: unknown operation: count" in run(tmp_path, questions).stdout


def test_hypernyms_come_from_the_ontology_and_never_from_ids(tmp_path):
    write_json(tmp_path / "run" / "ontology.json", Ontology({}, {"dog": ("animal",)}, {}))
    for options, expected in ([], "no"), ([f"--ontology={tmp_path / 'run'}"], "yes"):
        run(tmp_path, {"1": question("animal")}, *options)
        assert read_predictions(tmp_path / "out.json") == {"1": expected}


@pytest.mark.parametrize(
    ("questions", "out", "message"),
    [
        ({"1": question("dog", image="8")}, "out.json", "1: no scene graph: image 8"),
        ({"1": {"question": "Why?", "imageId": "7"}}, "out.json", "1: no program"),
        ({}, "out.json", "q.json"),
        ({"1": question("dog")}, "q.json", "is or holds the input"),
    ],
)
def test_bad_input_gets_a_message_and_no_output(tmp_path, questions, out, message):
    error = run(tmp_path, questions, out=out).exception
    assert isinstance(error, InputError)
    assert message in str(error)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["g.json", "q.json"]


def test_a_graph_of_too_many_objects_answers_nothing(tmp_path, monkeypatch):
    for image, count in ("most", MOST_OBJECTS), ("more", MOST_OBJECTS + 1):
        objects = dict.fromkeys(map(str, range(count)), DOG)
        monkeypatch.setitem(GRAPHS, image, GRAPHS["7"] | {"objects": objects})
    result = run(tmp_path, {image: question("dog", image=image) for image in ("most", "more")})
    assert "a scene graph of over 500 objects: image more" in result.stdout
    assert read_predictions(tmp_path / "out.json") == {"most": "yes", "more": "unknown"}
