from itertools import islice

import pytest
import torch

from scenemill.parse.seq2graph.parser import WEIGHTS, Parser
from scenemill.train.parser.batches import Batches
from scenemill.train.parser.examples import Examples
from scenemill.train.parser.job import exact_match, train_parser
from scenemill.train.parser.settings import ParserTraining

SMALL = ParserTraining(
    architecture={"width": 48, "encoder_layers": 1},
    steps=300,
    batch_size=16,
    learning_rate=0.01,
    word_dropout=0.2,
)


@pytest.fixture(scope="module")
def trained(ask, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parser")
    train_parser(Examples(ask.many()), [], SMALL, folder, folder / "scratch")
    return Parser.load(folder)


def test_it_learns_its_questions(ask, trained):
    assert exact_match(trained, ask.many()) == 100
    assert exact_match(trained, [ask.color("dog"), ask.color("dog", said="cup")]) == 50


def test_concepts_that_training_never_saw_are_copied(ask, trained):
    questions = [
        ask.color("giraffe", said="giraffes"),
        ask.color("teddy bear", said="teddy bears"),
        ask.near("zebra", "dog"),
        ask.both("dog", "striped", "red"),
        ask.choice("cup", "maroon", "blue"),
    ]
    parsed = trained.parse([question.text for question in questions])
    assert [p.program for p in parsed] == [question.program for question in questions]


@pytest.mark.parametrize("size", [1, 16, 1000])
def test_batches_go_on_from_any_step(ask, trained, size):
    settings = SMALL.model_copy(update={"batch_size": size})
    batches = Batches(Examples(ask.many()), trained, settings)
    for whole, resumed in zip(islice(batches(0), 7, 20), batches(7), strict=False):
        assert all(map(torch.equal, whole, resumed))


def test_the_seed_decides_the_weights(ask, tmp_path):
    def weights(name, seed):
        settings = SMALL.model_copy(update={"steps": 5, "seed": seed})
        train_parser(Examples(ask.many()), [], settings, tmp_path / name, tmp_path / "scratch")
        return (tmp_path / name / WEIGHTS).read_bytes()

    assert weights("a", 0) == weights("b", 0) != weights("c", 1)
