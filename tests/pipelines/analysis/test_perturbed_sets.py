import json
from pathlib import Path

import pytest

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.parse.gqa import convert
from scenemill.pipelines.analysis.perturbed_sets import perturb_file
from scenemill.pipelines.analysis.perturbing import SHARES, THRESHOLDS, Perturber
from scenemill.pipelines.analysis.predicting import predict_file
from scenemill.schema.errors import InputError
from scenemill.schema.question import GqaStep, Question
from scenemill.sources.gqa import read_questions
from scenemill.sources.gqa.predictions import read_predictions
from scenemill.store.scenes import SceneStore
from scenemill.train.evaluate.shortening import REMOVABLE
from scenemill.train.reasoner.models import build_model


@pytest.fixture(scope="module")
def result(scenemill, run, testdev_path, tmp_path_factory):
    """The run is its own base model."""
    options = ["--run", run.folder, "--base", run.folder / "predictions.json", "--json"]
    out = tmp_path_factory.mktemp("perturbed")
    return json.loads(scenemill("perturb", testdev_path, "--out", out, *options))


@pytest.fixture(scope="module")
def sets(result):
    return [list(read_questions(Path(file))) for file in result["files"]]


def removable(question):
    """Conversion raises if the program is badly typed."""
    return sum(step.operation in REMOVABLE for step in convert(question.semantic, name_lemma))


def test_the_lowest_changes_nothing_and_the_highest_leaves_no_removable_step(result, sets, testdev):
    assert json.loads(Path(result["files"][0]).read_text()) == testdev
    counts = [sum(map(removable, questions)) for questions in sets]
    assert counts == sorted(counts, reverse=True) and counts[0] > 0 == counts[-1]
    removed = [100 * (1 - count / counts[0]) for count in counts]
    assert [row["removed"] for row in result["thresholds"]] == pytest.approx(removed)


def test_the_sets_by_share_remove_those_shares(result, sets):
    counts = [sum(map(removable, read_questions(Path(file)))) for file in result["share_files"]]
    removed = [100 * (1 - count / sum(map(removable, sets[0]))) for count in counts]
    assert [row["removed"] for row in result["shares"]] == pytest.approx(removed)
    assert removed == pytest.approx(SHARES, abs=1)  # equal programs go together


def weigh(monkeypatch, run, logits):
    """Gives each step the logit that `logits` has for its concept."""

    def weight_logits(programs):
        return {program: [logits.get(step.concepts) for step in program] for program in programs}

    monkeypatch.setattr(run.answerer, "weight_logits", weight_logits)


def test_the_weights_without_a_scene_are_those_of_a_trace(run, sets):
    programs = [convert(question.semantic, name_lemma) for question in sets[0]]
    scenes = SceneStore(run.output("scenes").folder)
    traces = run.answerer.trace(programs, [scenes[question.image_id] for question in sets[0]])
    logits = run.answerer.weight_logits(programs)
    for program, trace in zip(programs, traces, strict=True):
        for step, logit, traced in zip(program, logits[program], trace.steps, strict=True):
            if step.operation in REMOVABLE:
                assert logit == pytest.approx(traced.logit, abs=1e-4)


def test_a_step_goes_once_its_logit_lies_below_the_threshold(run, monkeypatch):
    weigh(monkeypatch, run, {(): 0, ("red",): -1.5, ("small",): -0.5})
    semantic = (
        GqaStep("select", "cat (1)", ()),
        GqaStep("filter color", "red", (0,)),
        GqaStep("filter size", "small", (1,)),
        GqaStep("exist", "?", (2,)),
    )
    (variants,) = Perturber(run).variants(
        [Question("1", "1", "As it was?", "yes", semantic)], THRESHOLDS
    )
    kept = [[step.argument for step in variant.semantic[1:-1]] for variant in variants]
    assert kept == [["red", "small"]] * 2 + [["small"]] * 2 + [[]] * 2
    assert [variant.text == "As it was?" for variant in variants] == [True] * 2 + [False] * 4
    assert "cat" in variants[2].text and "red" not in variants[2].text


def test_the_drop_is_what_predict_gives_on_the_written_set(
    run, result, sets, predictions, tmp_path
):
    predict_file(run, Path(result["files"][-1]), tmp_path / "p.json")
    after = read_predictions(tmp_path / "p.json")
    pairs = [
        (predictions[q.question_id] == q.answer, after[q.question_id] == q.answer) for q in sets[-1]
    ]
    groups = {
        "all": pairs,
        "easy": [p for p in pairs if p[0]],
        "hard": [p for p in pairs if not p[0]],
    }
    drops = {name: 100 * sum(a - b for a, b in some) / len(some) for name, some in groups.items()}
    assert result["thresholds"][-1]["drop"] == pytest.approx(drops)
    assert drops["easy"] > 0


def test_sets_of_training_images_are_written_but_not_scored(run, testdev_path, tmp_path):
    train = json.loads(testdev_path.with_name("train_balanced_questions.json").read_text())
    (tmp_path / "q.json").write_text(json.dumps(dict(list(train.items())[:40])))
    found = perturb_file(run, tmp_path / "q.json", tmp_path, None)
    assert "trained on image" in found.not_scored
    assert found.thresholds[-1].changed and found.thresholds[-1].accuracy["all"] is None


def test_questions_without_programs_are_refused(run, testdev_path, tmp_path):
    with pytest.raises(InputError, match="no question has a program"):
        perturb_file(run, testdev_path.with_name("test_balanced_questions.json"), tmp_path, None)
    assert not list(tmp_path.iterdir())


def test_a_reasoner_without_weights_is_refused(run, testdev_path, tmp_path, monkeypatch):
    model = run.answerer.model
    averaged = model.settings.model_copy(update={"merges": "averaged"})
    monkeypatch.setattr(run.answerer, "model", build_model(model.table, averaged, model.layout))
    with pytest.raises(InputError, match="does not weigh its steps"):
        perturb_file(run, testdev_path, tmp_path, None)
