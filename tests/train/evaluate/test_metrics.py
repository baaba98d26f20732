import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenemill.schema.errors import InputError
from scenemill.schema.question import Choices
from scenemill.sources.gqa.answer_key import AnswerKey, ScoredQuestion
from scenemill.train.evaluate.easy_hard import Sets, easy_and_hard
from scenemill.train.evaluate.marks import Marks
from scenemill.train.evaluate.metrics import HEADLINE, Group, score, validity_and_plausibility


def question(key, answer, kind="query", **more):
    return ScoredQuestion(key, f"image {key}", answer, structural_type=kind, **more)


def marks(predictions, questions=None):
    return Marks(AnswerKey.of(questions or QUESTIONS, "q.json"), predictions, "p.json")


QUESTIONS = [
    question("1", "red", group="color", entailed=("1", "4", 5), steps=10),
    question("2", "blue", group="color", entailed=("4",), steps=2),
    question("3", "yes", "verify", steps=2),
    question("4", "no", "verify", balanced=False),
    question("5", "no", "verify", balanced=False),
]
PREDICTIONS = {"1": "red", "2": "red", "3": "yes", "4": "no", "5": "yes"}
CHOICES = {
    "1": Choices(("red", "blue"), ("red",)),
    "2": Choices(("red", "blue"), ("blue",)),
    "3": Choices(("yes", "no"), ("yes", "no")),
}


def test_each_metric_has_its_worked_value():
    found = score(marks(PREDICTIONS))
    figures = found.accuracy, found.binary, found.open, found.consistency, found.distribution
    assert figures == pytest.approx((200 / 3, 100, 50, 50, 0.02))
    assert list(found.accuracy_by["steps"].items()) == [("2", Group(50, 2)), ("10", Group(100, 1))]
    allowed = validity_and_plausibility(marks(PREDICTIONS), CHOICES.items(), "c.json")
    assert allowed == pytest.approx((100, 200 / 3))


def test_what_two_objects_have_in_common_may_be_any_of_three_whatever_the_choices():
    common = marks({"1": "shape"}, [question("1", "color", detailed_type="twoCommon")])
    assert validity_and_plausibility(common, CHOICES.items(), "c.json") == (100, 100)


def test_a_metric_without_its_input_is_absent_and_not_zero():
    found = score(marks(PREDICTIONS, QUESTIONS[:2]))
    absent = {name for name in HEADLINE if getattr(found, name) is None}
    assert absent == {"binary", "consistency", "validity", "plausibility", "grounding"}
    assert score(marks({"1": "red", "2": "red", "3": "no"})).consistency is None


@pytest.mark.parametrize("missing", ["2", "5"], ids=["balanced", "entailed"])
def test_a_missing_prediction_is_named(missing):
    predictions = {key: answer for key, answer in PREDICTIONS.items() if key != missing}
    with pytest.raises(InputError, match=f"p.json: question {missing} has no prediction"):
        score(marks(predictions))


def test_missing_choices_are_named():
    with pytest.raises(InputError, match="question 2 has no choices"):
        validity_and_plausibility(marks(PREDICTIONS), [("1", CHOICES["1"])], "c.json")


def test_easy_and_hard_sets_have_their_worked_values():
    found = easy_and_hard(marks(PREDICTIONS), marks({"1": "pink", "2": "blue", "3": "yes"}))
    assert found.sets == {
        "all": Sets(easy=2, hard=1, acc_h=100, err_e=50),
        "binary": Sets(easy=1, hard=0, acc_h=None, err_e=0),
        "open": Sets(easy=1, hard=1, acc_h=100, err_e=100),
    }
    assert found.consistency == {"easy": None, "hard": 50}


WORDS = st.sampled_from("abc")


@given(st.lists(st.tuples(WORDS, WORDS, WORDS, WORDS), min_size=1, max_size=30), st.randoms())
def test_the_sets_add_up_to_the_accuracy_and_order_changes_nothing(rows, generator):
    questions = [question(str(n), row[0], group=row[1]) for n, row in enumerate(rows)]
    own, base = ({str(n): row[column] for n, row in enumerate(rows)} for column in (2, 3))
    found = score(marks(own, questions))
    sets = easy_and_hard(marks(own, questions), marks(base, questions)).sets["all"]
    right = sets.hard * (sets.acc_h or 0) + sets.easy * (100 - (sets.err_e or 0))
    assert right / len(rows) == pytest.approx(found.accuracy)
    generator.shuffle(questions)
    assert msgspec.to_builtins(score(marks(own, questions))) == msgspec.to_builtins(found)
