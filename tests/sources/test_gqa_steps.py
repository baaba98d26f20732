import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenemill.schema.program import ProgramError
from scenemill.sources.gqa.steps import StepSpelling as S
from scenemill.sources.gqa.steps import parse_step


@pytest.mark.parametrize(
    ("operation", "argument", "spelling"),
    [
        ("select", "T-shirt  (12) ", S("select", name="t-shirt", object_ids=("12",))),
        ("Select ", "people (1, 2,3)", S("select", name="people", object_ids=("1", "2", "3"))),
        ("select", "dog (-)", S("select", name="dog")),
        ("select", "this (7)", S("select", object_ids=("7",))),
        ("select", "scene", S("select", name="scene")),
        ("filter color", "not(red)", S("filter", "color", concepts=("red",), negated=True)),
        ("filter sportActivity", "riding", S("filter", "sportactivity", concepts=("riding",))),
        ("verify", "open ", S("verify", concepts=("open",))),
        ("relate", "_,wearing,o (77)", S("relate", "", "", ("wearing",), False, "o", ("77",))),
        ("relate", "cup,same color,_ (-)", S("relate", "color", "cup")),
        ("verify rel", "man,on,s (-)", S("verify rel", "", "man", ("on",), role="s")),
        ("choose rel", "car,on|by,s", S("choose rel", "", "car", ("on", "by"), role="s")),
        ("choose 27", "sandy|rocky", S("choose", "27", concepts=("sandy", "rocky"))),
        ("choose less healthy", "", S("compare", concepts=("less healthy",))),
        ("query", "15", S("query", "15")),
        ("same", "type", S("same", "name")),
        ("different color", "", S("different", "color")),
        ("exist", "?", S("exist")),
    ],
)
def test_a_step_is_taken_apart(operation, argument, spelling):
    assert parse_step(operation, argument) == spelling


@pytest.mark.parametrize(
    ("operation", "argument", "reason"),
    [
        ("count", "", "unknown operation"),
        ("selects", "dog (1)", "unknown operation"),
        ("choose prettier", "", "unknown operation"),
        ("exist color", "?", "unknown operation"),
        ("select", "", "unknown argument"),
        ("select", "dog (1", "unknown argument"),
        ("select", "dog (big)", "unknown argument"),
        ("filter", "not(red", "unknown argument"),
        ("filter", "red|blue", "unknown argument"),
        ("relate", "man,on (5)", "unknown argument"),
        ("relate", "man,on,x (5)", "unknown argument"),
        ("relate", "man,on,_ (5)", "unknown argument"),
        ("choose color", "red|green|blue", "unknown argument"),
        ("choose color", "red|", "unknown argument"),
        ("query", "None", "unknown argument"),
        ("same color", "shape", "unknown argument"),
        ("and", "also", "unknown argument"),
    ],
)
def test_an_unknown_spelling_is_refused(operation, argument, reason):
    with pytest.raises(ProgramError) as caught:
        parse_step(operation, argument)
    assert caught.value.reason == reason
    assert operation in caught.value.detail


@given(
    st.sampled_from(["select", "filter", "relate", "choose rel", "choose name", "query", "same"]),
    st.lists(st.sampled_from([*"(),|_ -1so", "dog", "not", "same "]), max_size=9).map("".join),
)
def test_no_markup_reaches_a_label(operation, argument):
    try:
        step = parse_step(operation, argument)
    except ProgramError:
        return
    assert set("(),|_").isdisjoint("".join([step.name, step.category, *step.concepts]))
    assert all(step.concepts)


def test_real_spellings_parse_but_for_a_lost_category(real_data):
    spellings = json.loads((real_data / "questions" / "operation_spellings.json").read_bytes())
    refused = []
    for operation, arguments in spellings.items():
        for _, argument in arguments.values():
            try:
                parse_step(operation, argument)
            except ProgramError:
                refused.append((operation, argument))
    assert refused == [("query", "None")]
