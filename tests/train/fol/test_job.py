import json
import re

import pytest

from scenemill.featurize.vocabulary.mining import mine_ontology
from scenemill.featurize.vocabulary.ontology import read_ontology
from scenemill.sources.gqa import read_graphs, read_questions
from scenemill.sources.gqa.predictions import read_predictions
from scenemill.sources.sample.dataset import write_sample
from scenemill.sources.sample.settings import SampleSettings
from scenemill.train.fol.job import answer_file, mine_from_wording


def files(gqa, split):
    questions = gqa / "questions" / f"{split}_balanced_questions.json"
    return questions, gqa / "sceneGraphs" / f"{split}_sceneGraphs.json"


def predict(questions, graphs, ontology, folder):
    answer_file(questions, graphs, ontology, folder / "out.json")
    return read_predictions(folder / "out.json")


def answers(questions):
    return {question.question_id: question.answer for question in read_questions(questions)}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder, SampleSettings(images=200))
    return folder / "gqa"


@pytest.mark.parametrize("split", ["train", "val"])
def test_the_whole_sample_is_answered_with_an_ontology_mined_from_train(sample, split, tmp_path):
    questions, graphs = files(sample, "train")
    ontology = mine_ontology(list(read_questions(questions)), list(read_graphs(graphs)))
    questions, graphs = files(sample, split)
    assert predict(questions, graphs, ontology, tmp_path) == answers(questions)


def test_neither_answers_nor_ids_are_read(sample, tmp_path):
    questions, graphs = files(sample, "val")
    records = json.loads(questions.read_bytes())
    for key, record in records.items():
        for step in record["semantic"]:
            step["argument"] = re.sub(r"\([\d,-]+\)", "(-)", step["argument"])
        records[key] = {field: record[field] for field in ("question", "imageId", "semantic")}
    blind = tmp_path / "blind.json"
    blind.write_text(json.dumps(records))
    assert mine_from_wording(blind) == mine_from_wording(questions)
    assert predict(blind, graphs, None, tmp_path) == predict(questions, graphs, None, tmp_path)


def test_real_questions(real_data, tmp_path):
    ontology = read_ontology(real_data / "vocabulary" / "gqa-ontology")
    plain = real_data / "oracle" / "questions.json", real_data / "oracle" / "sceneGraphs.json"
    for (questions, graphs), share in (plain, 0.95), (files(real_data / "gqa-mini", "val"), 0.9):
        truth = answers(questions)
        right = predict(questions, graphs, ontology, tmp_path).items() & truth.items()
        assert len(right) >= share * len(truth)
