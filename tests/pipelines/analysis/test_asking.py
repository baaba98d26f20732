import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from PIL import Image

from scenemill.pipelines.analysis.asking import ask
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.schema.errors import InputError

MARKUP = "Is there a <script>console.error(1)</script> [bold]cat[/red] \x1b[2J?"


@pytest.fixture
def about(trained_run, testdev):
    """The nth testdev image, and its questions by id."""

    def pick(n):
        image = sorted({question["imageId"] for question in testdev.values()})[n]
        texts = {key: q["question"] for key, q in testdev.items() if q["imageId"] == image}
        return trained_run.sample / "gqa" / "images" / f"{image}.jpg", texts

    return pick


def guesses(found):
    """The answers, and for a declined question the one that `predict` gives."""
    return [each.answer or each.alternatives[0].answer for each in found]


def as_new(image, path):
    """The same pixels in other bytes, so that the run does not know the file."""
    path.write_bytes(image.read_bytes() + b"\0")
    return path


@pytest.mark.parametrize("n", range(4))
def test_the_detector_gives_the_batch_runs_answers(run, about, predictions, tmp_path, n):
    image, texts = about(n)
    found = ask(as_new(image, tmp_path / "new.jpg"), list(texts.values()), str(run.folder))
    assert guesses(found) == [predictions[key] for key in texts]


def test_only_an_image_that_is_new_to_the_run_needs_detectron2(
    run, about, predictions, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "detectron2", None)
    image, texts = about(0)
    found = ask(shutil.copy(image, tmp_path / "renamed.jpg"), list(texts.values()), run.folder)
    assert guesses(found) == [predictions[key] for key in texts]
    with pytest.raises(InputError, match="needs detectron2"):
        ask(as_new(image, tmp_path / "new.jpg"), "What is it?", run.folder)


def test_a_run_without_its_shards_still_answers_through_its_detector(
    run, about, predictions, tmp_path
):
    shards = shutil.ignore_patterns("*.h5", "*.parquet")
    folder = shutil.copytree(run.folder, tmp_path / "run", symlinks=True, ignore=shards)
    image, texts = about(0)
    found = ask(image, list(texts.values()), folder)
    assert guesses(found) == [predictions[key] for key in texts]


def test_the_command_shows_markup_as_text_and_loads_only_what_it_uses(run, about, tmp_path):
    code = "from scenemill.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", code, "ask", about(0)[0], MARKUP]
    command += ["--run", run.folder, "--html", "trace.html"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert MARKUP.replace("\x1b", "\\x1b") in result.stdout and "select" in result.stdout
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert loaded & {"torch", "apache_beam", "detectron2", "spacy", "transformers"} == {"torch"}


def test_the_page_draws_each_steps_best_box_where_it_lies(run, about, browser, tmp_path):
    image, texts = about(0)
    image = shutil.copy(image, tmp_path / '"><b>.jpg')
    questions = [*list(texts.values())[:3], MARKUP]
    found = ask(image, questions, run.folder, html=tmp_path / "trace.html")
    assert browser.open(tmp_path / "trace.html") == []
    assert browser.each("h1, h2", "e.textContent") == [image.name, *questions]
    assert browser.each("script, h1 b", "1") == []
    assert browser.each(".outcome b", "e.textContent") == [
        each.answer or "declined" for each in found
    ]
    width = Image.open(image).width
    corners = (
        "[e.offsetLeft, e.offsetTop, e.offsetLeft + e.offsetWidth, e.offsetTop + e.offsetHeight]"
    )
    drawn = browser.each(".rank-1", f"{corners}.map(x => x * {width} / e.parentNode.offsetWidth)")
    best = [step.boxes[0].box for each in found for step in each.steps if step.boxes]
    assert drawn == [pytest.approx(box, abs=width / 50) for box in best]
    assert all(browser.each("use", "e.getBBox().width > 0"))


def test_without_a_detector_only_the_runs_own_images_are_answered(
    run, about, predictions, tmp_path, monkeypatch
):
    outputs = {stage: output for stage, output in run.outputs.items() if stage != "detector"}
    monkeypatch.setattr(TrainedRun, "open", lambda folder: replace(run, outputs=outputs))
    image, texts = about(0)
    key, text = next(iter(texts.items()))
    assert guesses(ask(image, text, run.folder)) == [predictions[key]]
    Image.new("RGB", Image.open(image).size).save(namesake := tmp_path / image.name)
    with pytest.raises(InputError, match="has no detector"):
        ask(namesake, text, run.folder)


def test_bad_input_is_named(run, about, tmp_path):
    image, _ = about(0)
    (tmp_path / "cut.jpg").write_bytes(image.read_bytes()[:900])
    for arguments, message in [
        ((tmp_path / "cut.jpg", "What is it?", run.folder), "cut.jpg: truncated"),
        ((tmp_path / "none.jpg", "What is it?", run.folder), "none.jpg: no such file"),
        ((image, " ? ", run.folder), "has no words"),
        ((image, "What is it?", run.folder, tmp_path / "cut.jpg"), "already holds something else"),
    ]:
        with pytest.raises(InputError, match=message):
            ask(*arguments)


def test_what_cannot_be_answered_is_declined_with_its_reason(scenemill, run, about):
    questions = ["How many cats are there?", "Où est le chat ?", "What color is the giraffe?"]
    image, texts = about(0)
    printed = scenemill("ask", image, *questions, *texts.values(), "--run", run.folder, "--json")
    counting, french, absent, *real = json.loads(printed)["answers"]
    assert [each["answer"] for each in (counting, french, absent)] == [None] * 3
    assert "cannot count" in counting["declined"] and "only English" in french["declined"]
    assert "'giraffe'" in absent["declined"]
    answered = [each for each in real if each["declined"] is None]
    assert len(answered) > len(real) / 2
    assert all(each["probability"] >= each["alternatives"][0]["probability"] for each in answered)
