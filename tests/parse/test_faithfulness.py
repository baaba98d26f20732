import pytest

from scenemill.parse.faithfulness import unfaithful
from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.schema.program import linearize
from tests.train.reasoner.toy import node, select

LEXICON = Lexicon(
    ("cake", "brown", "not", "many", "tall", "trousers"),
    (("attribute", "name"),),
    {"trousers": "pants"},
    {"wooden": "wood"},
)
CAKE = select("cake")
BROWN = node("verify", CAKE, concepts="brown")


@pytest.mark.parametrize(
    ("text", "tree", "reason"),
    [
        ("Is the cake brown?", BROWN, None),
        ("Do the CAKES look brown", BROWN, None),
        ("Is the cake not brown?", BROWN._replace(negated=True), None),
        ("Are the trousers wooden?", node("verify", select("pants"), concepts="wood"), None),
        ("How tall is the cake?", node("query", CAKE, attribute="height"), None),
        ("Are the two cakes the same color?", node("same", CAKE, attribute="color"), None),
        ("Is the cake not brown?", BROWN, "its program leaves out 'not'"),
        ("Isn't the cake brown?", BROWN, "its program leaves out 'isn', 't'"),
        ("Is the tall cake brown?", BROWN, "its program leaves out 'tall'"),
        ("Are there two cakes?", node("exist", CAKE), "programs cannot count"),
        ("How many cakes are there?", node("exist", select("many cake")), "programs cannot count"),
        ("Why is the cake brown?", BROWN, "programs cannot give reasons"),
    ],
)
def test_a_program_stands_for_its_question_or_says_why_not(text, tree, reason):
    assert unfaithful(text, linearize(tree), LEXICON) == reason


def test_another_language_is_named_even_if_its_words_were_copied():
    program = linearize(node("exist", select("ist da ein kuchen")))
    assert "only English" in unfaithful("Ist da ein Kuchen?", program, LEXICON)
