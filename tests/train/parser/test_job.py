from itertools import islice

import pytest
import torch

from scenemill.parse.generator.writer import QuestionWriter
from scenemill.parse.seq2graph.folder import WEIGHTS
from scenemill.train.parser.examples.batches import Batches
from scenemill.train.parser.fitting import loss
from scenemill.train.parser.job import make_examples, read_examples, train_both
from scenemill.train.parser.scoring import exact_match, round_trips
from scenemill.train.parser.selection import Pool, Selection
from scenemill.train.parser.settings import ParserTraining

SMALL = ParserTraining(
    architecture={"width": 48, "encoder_layers": 1},
    steps=300,
    batch_size=16,
    learning_rate=0.01,
    swap_rate=0.3,
    word_dropout=0.2,
)


def train(questions, folder, **changes):
    pool = Pool("train", len(questions), questions)
    selection = Selection(pool, None, SMALL.model_copy(update=changes))
    train_both(selection, read_examples(selection), folder)
    return QuestionWriter.load(folder)


@pytest.fixture(scope="module")
def writer(ask, tmp_path_factory):
    return train(ask.many(), tmp_path_factory.mktemp("parser"))


def test_it_learns_its_questions(ask, writer):
    assert exact_match(writer.parser, ask.many()) == 100
    assert exact_match(writer.parser, [ask.color("dog"), ask.color("dog", said="cup")]) == 50


@pytest.mark.parametrize("beam", [1, 4])
def test_concepts_that_training_never_saw_are_copied(ask, writer, beam):
    questions = [
        ask.color("giraffe", said="giraffes"),
        ask.color("teddy bear", said="teddy bears"),
        ask.near("zebra", "dog"),
        ask.both("dog", "striped", "red"),
        ask.choice("cup", "maroon", "blue"),
    ]
    parsed = writer.parser.parse([question.text for question in questions], beam)
    assert [p.program for p in parsed] == [question.program for question in questions]


def test_trees_keep_the_order_of_the_question(writer):
    trees = writer.parser.trees(["Is the cup red or blue?", "Is the cup blue or red?"])
    assert [tree.concepts for tree in trees] == [("red", "blue"), ("blue", "red")]


def test_the_writer_words_new_programs_with_options_in_canonical_order(ask, writer):
    questions = [
        ask.color("teddy bear"),
        ask.near("zebra", "dog"),
        ask.both("dog", "red", "striped"),
        ask.choice("cup", "blue", "maroon"),
        ask.near("zebra", "dog"),
    ]
    programs = [question.program for question in questions]
    assert writer.write(programs) == [question.text for question in questions]
    assert round_trips(writer, programs) == [(True, True)] * 5
    assert writer.write([]) == []


def test_the_parser_picks_a_candidate_that_parses_back(ask, writer, monkeypatch):
    dog, cup = ask.color("dog"), ask.color("cup")
    candidates = ["?", "Is the dog red or blue?", dog.text, dog.text.upper()]
    monkeypatch.setattr(writer, "_candidates", lambda some, beam: [candidates[:beam] for _ in some])
    assert writer.write([dog.program, cup.program]) == [dog.text, "?"]
    assert round_trips(writer, [cup.program, dog.program]) == [(False, False), (True, False)]


def test_every_tensor_is_made_on_the_networks_device(ask, writer):
    """Under another default device, one that is not would fail here as it would beside a GPU."""
    questions, network = ask.many()[::9], writer.parser.network
    texts, programs = [q.text for q in questions], [q.program for q in questions]
    examples, _ = make_examples(ask.many())

    def work():
        batch = next(Batches(examples, network.encoder, SMALL.size(1), seed=0)(0))
        parsed = [writer.parser.parse(texts, beam) for beam in (1, 3)]
        return parsed, writer.write(programs), loss(network, batch).item()

    with torch.device("meta"):
        found = work()
    assert found == work()


@pytest.mark.parametrize("size", [1, 16, 1000])
def test_batches_go_on_from_any_step(ask, writer, size):
    examples, _ = make_examples(ask.many())
    sized = SMALL.size(len(examples))._replace(batch_size=size)
    batches = Batches(examples, writer.parser.network.encoder, sized, seed=0)
    for whole, resumed in zip(islice(batches(0), 7, 20), batches(7), strict=False):
        assert all(map(torch.equal, whole, resumed))


def test_the_seed_decides_the_weights(ask, tmp_path):
    def weights(name, seed):
        train(ask.many(), tmp_path / name, steps=5, seed=seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob(WEIGHTS))]

    first = weights("a", 0)
    assert first == weights("b", 0)
    assert [a == b for a, b in zip(first, weights("c", 1), strict=True)] == [False, False]


def test_what_is_not_set_follows_the_number_of_questions():
    settings = ParserTraining(swap_rate=0)
    few, some, many = (settings.size(count) for count in (100, 4000, 943_000))
    assert (few.steps, some.steps, many.steps) == (562, 3000, 30_000)
    assert (some.batch_size, many.batch_size) == (32, 256)
    assert few.swap_rate == many.swap_rate == 0
