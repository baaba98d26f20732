"""Both reasoners against their plain versions, and the laws that both keep."""

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scenemill.schema.errors import InputError
from scenemill.schema.program import SIGNATURES, Operation, linearize
from scenemill.store.examples import Column
from scenemill.store.provenance import SceneLayout
from scenemill.train.reasoner.concepts.encoding import Encoder
from scenemill.train.reasoner.modeling import tensors
from scenemill.train.reasoner.modeling.base import RULED_OUT
from scenemill.train.reasoner.modeling.objects import ObjectMapping
from scenemill.train.reasoner.models import build_model, execute
from scenemill.train.reasoner.scenes import SceneBatch
from tests.train.cco.plain import PlainCco
from tests.train.fol.plain import PlainFol
from tests.train.reasoner import toy

ENCODER = Encoder(toy.TABLE)
SCENES = [toy.random_scene(str(i), count, i) for i, count in enumerate((4, 2, 6, 1, 0))]
GOLD = list(map(toy.with_random_edges, SCENES))
CCO, FOL = {"model": "cco", "tie_to_labels": "scene"}, {"model": "fol", "top_down": True}
both = pytest.mark.parametrize("kind", [CCO, FOL], ids=["cco", "fol"])


def new_model(scenes="gold", **changes):
    torch.manual_seed(0)
    layout = SceneLayout(scenes, len(toy.LABELS), toy.TABLE.vocabulary)
    model = build_model(toy.TABLE, toy.small_settings(**changes), layout)
    model.start_from_words()
    return model.double()


def shaken_model(scenes="gold", **changes):
    """No parameter keeps a starting value that could hide a fault."""
    model = new_model(scenes, **changes)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model


def batch_of(scenes):
    batch = SceneBatch.of(scenes)
    return SceneBatch.at(batch.held._replace(boxes=batch.held.boxes.double()), batch.rows)


def gradients(model, scores):
    mixed = scores @ torch.linspace(-1, 2, len(scores), dtype=scores.dtype)
    names, parameters = zip(*model.named_parameters(), strict=True)
    found = torch.autograd.grad(mixed, parameters, materialize_grads=True)
    return dict(zip(names, found, strict=True))


def assert_equals_plain(model, programs, scenes):
    plain = PlainCco if model.settings.model == "cco" else PlainFol
    fast = execute(model, ENCODER.programs(programs), batch_of(scenes)).logits
    slow = torch.stack(
        [
            plain(model, ENCODER.programs([program]).steps, batch_of([scene])).logits()
            for program, scene in zip(programs, scenes, strict=True)
        ]
    )
    allowed = slow > RULED_OUT / 2
    assert torch.equal(fast > RULED_OUT / 2, allowed)
    close = {"rtol": 1e-5, "atol": 1e-5}
    torch.testing.assert_close(fast[allowed], slow[allowed], **close)
    found, expected = (gradients(model, logits[allowed]) for logits in (fast, slow))
    torch.testing.assert_close(found, expected, **close)


def test_the_cases_cover_every_operation_and_a_node_with_two_parents():
    used = {step.operation for program in toy.PROGRAMS.values() for step in program}
    assert used == set(Operation)
    inputs = [index for step in toy.PROGRAMS["intersect"] for index in step.inputs]
    assert len(inputs) > len(set(inputs))


@both
@pytest.mark.parametrize("case", toy.PROGRAMS)
def test_each_operation_equals_the_plain_version(kind, case):
    assert_equals_plain(shaken_model(**kind), [toy.PROGRAMS[case]] * 2, [GOLD[0], GOLD[2]])


@pytest.mark.parametrize(
    "changes",
    [
        {"concepts": "normalised", "merges": "averaged", "tie_to_labels": False},
        {"concepts": "normalised"},
        {"concepts": "unnormalised", "tie_to_labels": False},
        {"concepts": "unscaled", "weigh_last_step": True, "learn_weight_scale": True},
        {"merges": "averaged"},
        CCO,
        {"tie_to_labels": False},
        {"model": "fol", "tie_to_labels": False},
        FOL,
    ],
)
@pytest.mark.parametrize("piece", [300, tensors.CPU_PIECE])
def test_a_mixed_batch_equals_the_plain_version(changes, piece, monkeypatch):
    monkeypatch.setattr(tensors, "CPU_PIECE", piece)
    programs = list(toy.PROGRAMS.values())
    # A lone box relates to nothing, and the plain formulas have no logarithm of that zero.
    usable = SCENES[:3] if "model" in changes else SCENES
    scenes = [usable[index % len(usable)] for index in range(len(programs))]
    assert_equals_plain(shaken_model("symbolic", embedding_size=6, **changes), programs, scenes)


@both
@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(list(toy.PROGRAMS)), st.integers(0, 4)), min_size=1))
def test_neither_padding_nor_neighbours_change_a_score(kind, questions):
    model = shaken_model(**kind)
    programs = [toy.PROGRAMS[case] for case, _ in questions]
    scenes = [GOLD[image] for _, image in questions]
    batch = batch_of(scenes)
    if all(len(scene.boxes) for scene in scenes):  # else the blank box is also a scene's only one
        batch.held.vectors[0], batch.held.boxes[0] = 0.7, 0.3
    together = execute(model, ENCODER.programs(programs), batch).logits
    for row, program, scene in zip(together, programs, scenes, strict=True):
        alone = execute(model, ENCODER.programs([program]), batch_of([scene])).logits[0]
        torch.testing.assert_close(row.clamp_min(-1e6), alone.clamp_min(-1e6))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=30))
@example([(0, 0)] * 5 + [(1, 0), (1, 1), (1, 2)])  # the most steps, but on the fewest scenes
def test_each_step_gets_the_embeddings_of_its_own_category_and_scene(steps):
    """At these sizes a category on three scenes gates the weights, and one on fewer the boxes."""
    torch.manual_seed(0)
    mapping = ObjectMapping(4, toy.small_settings(embedding_size=6), len(toy.LABELS))
    mapping.gates.data.normal_()
    categories, rows = np.array(steps).T
    scenes = SceneBatch.of([toy.random_scene("0", 6, seed) for seed in range(3)]).take(rows)
    alone = [mapping(scenes.take([at]), categories[[at]]) for at in range(len(steps))]
    torch.testing.assert_close(mapping(scenes, categories), torch.cat(alone))


@both
def test_any_program_has_finite_gradients_on_any_scene(kind):
    model = shaken_model(**kind).float()
    words, attributes = ["cat", "red", "holding", "okapi"], ["name", "color", "mood"]
    programs = toy.random_programs(5, words=words, attributes=attributes)
    scenes = SceneBatch.of([GOLD[index % 5] for index in range(len(programs))])
    logits = execute(model, ENCODER.programs(programs), scenes).logits
    assert (logits.amax(1) > RULED_OUT / 2).all()
    found = gradients(model, logits[logits > RULED_OUT / 2])
    assert all(gradient.isfinite().all() for gradient in found.values())


@both
def test_the_order_of_options_changes_nothing(kind):
    programs = ENCODER.programs([toy.PROGRAMS["options"]] * 2)
    options = [Column.FIRST_OPTION, Column.SECOND_OPTION]
    programs.steps[0, options] = programs.steps[0, options[::-1]]
    logits = execute(shaken_model(**kind), programs, batch_of([GOLD[0]] * 2)).logits
    torch.testing.assert_close(logits[0], logits[1])


@both
def test_tied_concepts_answer_before_any_training(kind):
    scene = toy.scene("0", [("cat", "black"), ("bag", "orange"), ("orange", "red")])
    model = new_model("symbolic", embedding_size=64, **kind)
    names = ("animal", "bag", "orange")
    programs = [linearize(toy.node("query", toy.select(name), attribute="color")) for name in names]
    best = execute(model, ENCODER.programs(programs), batch_of([scene] * 3)).logits
    spellings = model.spelling.spellings[best.argmax(1)]
    assert [toy.TABLE.spellings[index] for index in spellings] == ["black", "orange", "red"]


def test_top_down_calibration_starts_by_changing_nothing():
    programs, scenes = ENCODER.programs(list(toy.PROGRAMS.values())), [GOLD[2]] * len(toy.PROGRAMS)
    base, calibrated = (
        execute(new_model(model="fol", top_down=on), programs, batch_of(scenes)).logits
        for on in (False, True)
    )
    torch.testing.assert_close(base, calibrated)


def test_the_large_product_equals_the_plain_one():
    torch.manual_seed(0)
    given = [torch.randn(shape, requires_grad=True) for shape in ((40, 30, 300), (90, 300), (90,))]
    results = [product(*given) for product in (tensors.dense, torch.nn.functional.linear)]
    slopes = [torch.autograd.grad(result.sin().sum(), given) for result in results]
    assert "Squeeze" in results[0].grad_fn.name()  # it took the other road
    torch.testing.assert_close((results[0], slopes[0]), (results[1], slopes[1]), atol=1e-2, rtol=0)


@both
def test_a_step_never_reads_a_value_back_from_the_device(kind):
    """The meta device has shapes and no values, so whatever would make a GPU wait fails on it."""
    meta, programs = torch.device("meta"), list(toy.PROGRAMS.values())
    model = new_model(**kind).float().to(meta)
    scenes = SceneBatch.of([GOLD[index % 5] for index in range(len(programs))]).to(meta)
    logits = execute(model, ENCODER.programs(programs), scenes).logits
    logits.sum().backward()
    assert logits.shape == (len(programs), len(toy.TABLE.answers))
    assert model.pairs.edges.grad.is_meta


@both
@pytest.mark.parametrize(("xs", "expected"), [((5, 70), "left"), ((70, 5), "right")])
def test_tied_relations_know_their_direction_before_any_training(kind, xs, expected):
    scene = toy.scene("0", [("cat", "black"), ("bag", "red")])
    scene.boxes[:] = [(x, 20, x + 30, 50) for x in xs]
    model = new_model("symbolic", **kind)
    logits = execute(
        model, ENCODER.programs([toy.PROGRAMS["choose_rel"]]), batch_of([scene])
    ).logits
    assert toy.TABLE.spellings[model.spelling.spellings[logits.argmax()]] == expected


@pytest.mark.parametrize("changes", [{"top_down": True}, {"model": "fol", "merges": "averaged"}])
def test_a_setting_of_the_other_model_is_refused(changes):
    with pytest.raises(ValueError, match="model = "):
        toy.small_settings(**changes)


@both
@pytest.mark.parametrize(
    ("case", "output"), [("select", "objects"), ("query", "truth"), ("select", "word")]
)
def test_an_operation_that_a_reasoner_lacks_is_named(kind, case, output, monkeypatch):
    """With another output, an operation is as new to a reasoner as one that was just added."""
    program = toy.PROGRAMS[case]
    programs, operation = ENCODER.programs([program]), program[0].operation
    monkeypatch.setitem(SIGNATURES, operation, SIGNATURES[operation]._replace(output=output))
    with pytest.raises(InputError, match=f"`{operation}`, which (CCO|∇-FOL) cannot run"):
        execute(new_model(**kind), programs, batch_of(GOLD[:1]))
