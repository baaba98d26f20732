import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scenemill.store.examples import Column
from scenemill.train.reasoner.concepts.encoding import Encoder
from scenemill.train.reasoner.plan import NO_INPUT, plan_steps
from tests.train.reasoner import toy


def plan(cases):
    programs = Encoder(toy.TABLE).programs([toy.PROGRAMS[case] for case in cases])
    kinds = programs.steps[:, Column.OPERATION]
    return kinds, programs.input_rows, plan_steps(kinds, programs.input_rows)


@given(st.lists(st.sampled_from(list(toy.PROGRAMS))))
def test_every_step_runs_once_and_after_its_inputs(cases):
    kinds, inputs, groups = plan(cases)
    done = [NO_INPUT]
    for group in groups:
        assert (kinds[group.rows] == group.kind).all()
        assert np.array_equal(group.inputs, inputs[group.rows])
        assert np.isin(group.inputs, done).all()
        done += group.rows.tolist()
    assert sorted(done[1:]) == list(range(len(kinds)))


def test_more_questions_make_no_more_groups():
    assert len(plan(list(toy.PROGRAMS) * 20)[2]) == len(plan(toy.PROGRAMS)[2])


def test_programs_of_different_depths_share_their_first_and_last_groups():
    _, _, groups = plan(["select", "filter"])
    assert [group.rows.tolist() for group in groups] == [[1, 4], [3], [0, 2]]
