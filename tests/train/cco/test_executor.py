import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scenemill.schema.program import Operation, linearize
from scenemill.store.examples import Column
from scenemill.train.cco.executor import RULED_OUT, execute
from scenemill.train.cco.model import Cco
from scenemill.train.reasoner.concepts import NO, YES
from scenemill.train.reasoner.encoding import Encoder
from scenemill.train.reasoner.scenes import SceneBatch, read_scenes
from tests.train.cco.plain import PlainCco
from tests.train.reasoner import toy

ENCODER = Encoder(toy.TABLE)
BOX_COUNTS = (4, 2, 6, 1, 0)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    scenes = [toy.random_scene(str(i), count, i) for i, count in enumerate(BOX_COUNTS)]
    return toy.write_store(tmp_path_factory.mktemp("scenes"), scenes)


def shaken_model(store, **changes):
    """No parameter keeps a starting value that could hide a fault."""
    torch.manual_seed(0)
    model = Cco(toy.TABLE, toy.small_settings(**changes), store.layout)
    model.start_from_words()
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model.double()


def scenes_of(store, images):
    vectors, boxes, present = read_scenes(store, list(map(str, images)), torch.device("cpu"))
    return SceneBatch(vectors.double(), boxes.double(), present)


def gradients(model, scores):
    mixed = scores @ torch.linspace(-1, 2, len(scores), dtype=scores.dtype)
    names, parameters = zip(*model.named_parameters(), strict=True)
    found = torch.autograd.grad(mixed, parameters, materialize_grads=True)
    return dict(zip(names, found, strict=True))


def assert_equals_plain(model, store, programs, images):
    logits = execute(model, ENCODER.programs(programs), scenes_of(store, images)).logits
    expected = []
    for row, program, image in zip(logits, programs, images, strict=True):
        vectors, boxes, _ = scenes_of(store, [image])
        plain = PlainCco(model, ENCODER.programs([program]).steps, vectors[0], boxes[0]).answers()
        assert (row > RULED_OUT / 2).nonzero()[:, 0].tolist() == list(plain)
        expected += plain.values()
    fast, slow = logits[logits > RULED_OUT / 2], torch.stack(expected)
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(gradients(model, fast), gradients(model, slow))


def test_the_cases_cover_every_operation_and_a_node_with_two_parents():
    used = {step.operation for program in toy.PROGRAMS.values() for step in program}
    assert used == set(Operation)
    inputs = [index for step in toy.PROGRAMS["intersect"] for index in step.inputs]
    assert len(inputs) > len(set(inputs))


@pytest.mark.parametrize("case", toy.PROGRAMS)
def test_each_operation_equals_the_plain_version(store, case):
    assert_equals_plain(shaken_model(store), store, [toy.PROGRAMS[case]] * 2, [0, 2])


@pytest.mark.parametrize(
    ("concepts", "merges", "tied"),
    [
        ("normalised", "averaged", False),
        ("normalised", "calibrated", True),
        ("unnormalised", "calibrated", False),
        ("calibrated", "averaged", True),
        ("calibrated", "calibrated", False),
    ],
)
def test_a_mixed_batch_equals_the_plain_version(store, concepts, merges, tied):
    model = shaken_model(store, concepts=concepts, merges=merges, tie_to_labels=tied)
    programs = list(toy.PROGRAMS.values())
    images = [index % len(BOX_COUNTS) for index in range(len(programs))]
    assert_equals_plain(model, store, programs, images)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(list(toy.PROGRAMS)), st.integers(0, 4)), min_size=1))
def test_neither_padding_nor_neighbours_change_a_score(store, questions):
    model = shaken_model(store)
    programs, images = [toy.PROGRAMS[case] for case, _ in questions], [i for _, i in questions]
    scenes = scenes_of(store, images)
    scenes.vectors[~scenes.present] = 0.7
    scenes.boxes[~scenes.present] = 0.3
    together = execute(model, ENCODER.programs(programs), scenes).logits
    for row, program, image in zip(together, programs, images, strict=True):
        alone = execute(model, ENCODER.programs([program]), scenes_of(store, [image])).logits
        torch.testing.assert_close(row, alone[0])


def test_the_order_of_options_changes_nothing(store):
    programs = ENCODER.programs([toy.PROGRAMS["options"]] * 2)
    root = programs.steps[0]
    root[[Column.FIRST_OPTION, Column.SECOND_OPTION]] = root[
        [Column.SECOND_OPTION, Column.FIRST_OPTION]
    ]
    logits = execute(shaken_model(store), programs, scenes_of(store, [0, 0])).logits
    torch.testing.assert_close(logits[0], logits[1])


@pytest.mark.parametrize(("weight", "expected"), [(1, 0.4), (2, -1.3)])
def test_the_papers_bag_that_is_not_black(store, monkeypatch, weight, expected):
    model = shaken_model(store, concepts="normalised", tie_to_labels=False)
    programs = ENCODER.programs([toy.PROGRAMS["filter"]])
    _, black, bag = programs.steps[:, Column.CONCEPT]
    model.concepts.vectors.data[[bag, black]] = torch.eye(2, 16).double()
    embeddings = torch.zeros(2, 4, 16).double()  # for the categories name and color
    embeddings[0, :, 0] = torch.tensor([-7.0, -6.0, 2.1, -9.9]) / 4
    embeddings[1, :, 1] = -torch.tensor([0.8, -0.7, -1.7, 2.1]) / 4
    monkeypatch.setattr(model.objects, "forward", lambda *_: embeddings)
    monkeypatch.setattr(
        model.weights, "forward", lambda *_: torch.tensor([0.0, weight, 1]).double()
    )

    outcome = execute(model, programs, scenes_of(store, [0]))

    by_concept = dict(
        zip(model.spelling.concepts.tolist(), outcome.logits[0].tolist(), strict=True)
    )
    assert by_concept[YES] - by_concept[NO] == pytest.approx(expected, abs=1e-4)
    assert outcome.scores[2].tolist() == pytest.approx([-7.0, -6.0, 2.1, -9.9], abs=1e-4)
    assert outcome.weights[1] == weight


def test_tied_concepts_answer_before_any_training(tmp_path):
    objects = [("cat", "black"), ("bag", "orange"), ("orange", "red")]
    store = toy.write_store(tmp_path, [toy.scene("0", objects)])
    torch.manual_seed(0)
    model = Cco(toy.TABLE, toy.small_settings(embedding_size=64), store.layout)
    model.start_from_words()
    names = ("animal", "bag", "orange")
    programs = [linearize(toy.node("query", toy.select(name), attribute="color")) for name in names]
    best = execute(model.double(), ENCODER.programs(programs), scenes_of(store, [0] * 3)).logits
    spellings = model.spelling.spellings[best.argmax(1)]
    assert [toy.TABLE.spellings[index] for index in spellings] == ["black", "orange", "red"]
