from itertools import chain, combinations

from hypothesis import given
from hypothesis import strategies as st

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.parse.gqa import convert
from scenemill.schema.program import describe
from scenemill.schema.question import GqaStep
from scenemill.sources.gqa import read_questions
from scenemill.train.evaluate.shortening import (
    REMOVABLE,
    removable_steps,
    shorten,
    vanishing_points,
)

SEMANTIC = (
    GqaStep("select", "table (1)", ()),
    GqaStep("filter color", "red", (0,)),
    GqaStep("relate", "boys,in front of,s (2)", (1,)),
    GqaStep("filter size", "little", (2,)),
    GqaStep("relate", "_,holding,o (3)", (3,)),
    GqaStep("query", "name", (4,)),
)


def test_each_removable_step_is_found_in_the_converted_program():
    program = convert(SEMANTIC, name_lemma)
    found = {i: program[at].concepts[0] for i, at in removable_steps(SEMANTIC, program).items()}
    assert found == {1: "red", 2: "in front of", 3: "little", 4: "holding"}


def test_a_relate_goes_with_its_branch_and_leaves_its_objects():
    assert shorten(SEMANTIC, {2}) == (
        GqaStep("select", "boys (2)", ()),
        GqaStep("filter size", "little", (0,)),
        GqaStep("relate", "_,holding,o (3)", (1,)),
        GqaStep("query", "name", (2,)),
    )
    assert describe(convert(shorten(SEMANTIC, {4}), name_lemma)) == "query[name](select)"


def test_a_filter_that_two_sides_share_goes_from_both():
    semantic = (
        *SEMANTIC[:2],
        GqaStep("verify shape", "round", (1,)),
        GqaStep("verify size", "large", (1,)),
        GqaStep("and", "", (2, 3)),
    )
    assert describe(convert(shorten(semantic, {1}), name_lemma)) == (
        "intersect(verify[large](select[table]), verify[round](select[table]))"
    )


def test_any_removal_from_a_real_program_is_well_typed(real_data):
    paths = [*real_data.glob("gqa-mini/questions/*"), real_data / "questions/more_questions.json"]
    shortened = 0
    for question in chain.from_iterable(map(read_questions, paths)):
        steps = removable_steps(question.semantic, convert(question.semantic, name_lemma))
        assert shorten(question.semantic, ()) == question.semantic
        for size in range(1, len(steps) + 1):
            for removed in combinations(steps, size):
                program = convert(shorten(question.semantic, removed), name_lemma)
                assert sum(step.operation in REMOVABLE for step in program) <= len(steps) - size
        shortened += bool(steps)
    assert shortened > 2000


@given(st.lists(st.integers(-3, 3), min_size=4, max_size=4), st.integers(-4, 4))
def test_the_vanishing_points_count_the_steps_that_a_threshold_leaves(values, threshold):
    logits = dict(enumerate(values, 1))
    short = shorten(SEMANTIC, {index for index in logits if logits[index] < threshold})
    left = sum(step.operation in REMOVABLE for step in convert(short, name_lemma))
    assert left == sum(point >= threshold for point in vanishing_points(SEMANTIC, logits))
