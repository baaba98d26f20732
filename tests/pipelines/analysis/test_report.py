import json
from dataclasses import replace

import msgspec
import pytest

from scenemill.pipelines.analysis.comparison import write_comparison
from scenemill.pipelines.analysis.report import write_report
from scenemill.recipe import with_values
from scenemill.train.reasoner.magnitudes import Magnitude

MARKUP = "<script>console.error(1)</script> $\\x{$ [bold] 猫"


@pytest.fixture
def metrics(run):
    return json.loads((run.folder / "metrics.json").read_text())


def cells(browser, selector):
    rows = browser.each(f"{selector} tr", "[...e.cells].map(cell => cell.textContent.trim())")
    return {title: values for title, *values in rows}


def test_the_browser_notices_errors_and_fetches(browser, tmp_path):
    (tmp_path / "bad.html").write_text('<img src="gone.png"><script>console.error("oh")</script>')
    problems = browser.open(tmp_path / "bad.html")
    assert (tmp_path / "gone.png").as_uri() in problems and "'oh'" in str(problems)


def test_a_run_leaves_a_whole_report(trained_run, run, metrics, browser):
    assert trained_run.printed.rstrip().endswith(str(run.folder / "report.html"))
    assert browser.open(run.folder / "report.html") == []
    assert browser.each("#scores .tile b", "e.textContent")[0] == f"{metrics['accuracy']:.2f}"
    blind = run.output("evaluate").manifest.figures["from_another_image"]
    assert browser.each("h1, #model, #blind b", "e.textContent") == [
        "Report of run",
        "CCO with calibrated concepts and calibrated merges, on symbolic scenes; seed 0",
        f"{blind:.2f}",
    ]
    assert browser.each("img.chart", "e.naturalWidth > 0") == [True] * 6
    assert browser.each("#detections use", "e.getBBox().width > 0") == [True] * 6
    assert browser.each("nav a", "!!document.querySelector(e.hash)") == [True] * 9
    seconds = run.output("detector").manifest.seconds
    assert cells(browser, "#stages")["detector"][0] == f"{seconds:.2f}"
    titles = browser.each("#examples h3", "e.textContent")
    answers = browser.each("#examples .outcome b", "e.textContent")
    agree = [t.endswith(f"True answer: {a}") for t, a in zip(titles, answers, strict=True)]
    assert agree == [title.startswith("Right") for title in titles] == [True] * 3 + [False] * 3


def test_labels_and_names_show_as_text_and_a_base_adds_its_sets(
    run, browser, tmp_path, monkeypatch
):
    classes = run.vocabulary.classes
    names = (*classes.names[:2], *(MARKUP for _ in classes.names[2:]))
    marked = msgspec.structs.replace(classes, names=names)
    monkeypatch.setattr(run, "vocabulary", msgspec.structs.replace(run.vocabulary, classes=marked))
    concepts = [Magnitude("<b>$\\x{$\0猫", 2, 5), Magnitude("cat", 1, 2)]
    monkeypatch.setattr("scenemill.pipelines.analysis.report.magnitudes", lambda *_: concepts)
    write_report(run, {}, tmp_path / "page.html", MARKUP, base=run.folder / "predictions.json")
    assert browser.open(tmp_path / "page.html") == []
    assert browser.each("script", "1") == []
    assert browser.each("h1", "e.textContent") == [f"Report of {MARKUP}"]
    for selector in ("#detections .label", "#examples .step table"):
        assert set(browser.each(selector, f"e.textContent.includes({MARKUP!r})")) == {True}
    assert browser.each("#magnitudes img", "e.naturalWidth > 0") == [True]
    assert cells(browser, "#scores")["all"][1::2] == ["0.00", "0.00"]  # against itself
    assert cells(browser, "#perturbation")["share, %"][-2:] == ["easy", "hard"]


def test_a_run_of_only_its_first_stage_says_what_is_not_shown(run, browser, tmp_path):
    write_report(replace(run, outputs={"ingest": run.output("ingest")}), {}, tmp_path / "page.html")
    assert browser.open(tmp_path / "page.html") == []
    assert browser.each("section", "e.textContent.includes('Not shown')") == [True] * 8 + [False]


def test_val_is_left_out_if_the_detector_trained_on_it(run, tmp_path, monkeypatch):
    image = next(run.balanced("val")).image_id
    monkeypatch.setattr(
        "scenemill.pipelines.analysis.trained_run.trained_images", lambda folder: {image}
    )
    figures = write_report(run, {}, tmp_path / "page.html")
    assert "% of errors from perception or reasoning" in figures  # of testdev
    assert "val, since a model trained" in (tmp_path / "page.html").read_text()


def test_runs_are_compared_by_what_differs(run, metrics, browser, tmp_path):
    reasoner = run.recipe.reasoner.model_copy(update={"seed": 5})
    other = replace(
        run,
        recipe=run.recipe.model_copy(update={"reasoner": reasoner}),
        outputs={"ingest": run.output("ingest")},
    )
    write_comparison({"first": run, MARKUP: other}, tmp_path / "page.html")
    assert browser.open(tmp_path / "page.html") == []
    assert cells(browser, "#runs thead")[""] == ["first", MARKUP]
    settings = cells(browser, "#runs tbody:first-of-type")
    assert settings == {"Settings that differ": [], "reasoner.seed": ["0", "5"]}
    assert cells(browser, "#runs tbody")["accuracy"] == [f"{metrics['accuracy']:.2f}", "absent"]


def test_the_command_compares_several_folders(scenemill, run, tmp_path):
    (tmp_path / "again").symlink_to(run.folder)
    printed = scenemill("report", run.folder, "again", "--json", cwd=tmp_path)
    found = json.loads(printed)
    assert found["report"] == str(tmp_path / "comparison.html")
    assert [group["deviation"] for group in found["from_parsed_programs"]] == [0]
    assert "2 runs compared" in (tmp_path / "comparison.html").read_text()


def test_a_reasoner_that_learned_val_is_not_scored_on_it(run, tmp_path):
    learned = replace(run, recipe=with_values(run.recipe, {"reasoner.train_on_val": True}))
    write_report(learned, {}, tmp_path / "page.html")
    assert "val, since a model trained" in (tmp_path / "page.html").read_text()
