import pytest

from scenemill.parse.generator.writer import QuestionWriter
from scenemill.parse.seq2graph.parser import Parser
from scenemill.pipelines.run.scheduler import Runner
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError, Reject
from scenemill.store.dataset import Dataset

TINY = {"steps": 3, "architecture": {"width": 8}}


def ask(gqa, split, numbers, texts=()):
    image = {"train": "1", "val": "5"}[split]
    questions = [gqa.question(number) | {"imageId": image} for number in numbers]
    questions += [questions[0] | {"question": text} for text in texts]
    gqa.write(f"{split}_questions.json", {f"{split}{n}": q for n, q in enumerate(questions)})


def train(gqa, folder, data=None, **settings):
    Runner(gqa.recipe(data, parser=TINY | settings), folder).run("parser")
    return Dataset.open(folder / "outputs" / "parser")


def test_a_tiny_val_gives_way_to_a_part_of_train_and_every_question_is_counted(gqa, tmp_path):
    ask(gqa, "train", range(100, 140), ["WHAT color is  thing100", "dog " * 70])
    output = train(gqa, tmp_path, {"max_reject_share": 0.5})
    assert output.manifest.counts == {
        "questions read": 43,
        "questions rejected": 1,
        "rejected: question has more than 64 words": 1,
        "train: held back": 2,
        "train: repeated": 1,
        "train: used": 38,
        "val: too few": 1,
    }
    assert [reject.record for reject in output.records(REJECTS, Reject)] == ["train41"]
    assert set(output.manifest.figures) == {
        "questions",
        "held_back_exact_match",
        "held_back_round_trip",
    }
    names = set(Parser.load(output.folder).lexicon.names)
    assert len(names) == 38
    assert "color" in QuestionWriter.load(output.folder).wordings.words
    assert names < {f"thing{number}" for number in range(100, 140)}


def test_val_chooses_the_checkpoint_and_both_limits_hold(gqa, tmp_path):
    ask(gqa, "train", range(100, 130))
    ask(gqa, "val", range(200, 450))
    output = train(gqa, tmp_path, max_questions=7, validation_questions=200)
    counts = output.manifest.counts
    assert (counts["train: used"], counts["train: over the limit"]) == (7, 23)
    assert (counts["val: used"], counts["val: over the limit"]) == (200, 50)
    assert "val_exact_match" in output.manifest.figures
    features = Parser.load(output.folder).lexicon.features
    assert not any(feature.startswith(("thing2", "thing6")) for feature in features)


def test_nothing_to_learn_from_is_explained(gqa, tmp_path):
    gqa.write("train_questions.json", {"01": gqa.question(1) | {"question": "dog " * 70}})
    with pytest.raises(InputError, match="no train question has both a text and a program"):
        train(gqa, tmp_path)
