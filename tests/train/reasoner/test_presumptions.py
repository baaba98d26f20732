import pytest

from scenemill.schema.program import linearize
from scenemill.train.reasoner.concepts.unseen import with_unseen
from scenemill.train.reasoner.presumptions import NameMatcher
from tests.train.reasoner import toy
from tests.train.reasoner.toy import BAG, CAT, node, select


@pytest.mark.parametrize(
    ("tree", "seen", "unmatched"),
    [
        (node("query", CAT, attribute="color"), "cat", []),
        (node("query", CAT, attribute="color"), "bag", ["cat"]),
        (node("query", CAT, attribute="color"), "goose", []),  # another animal
        (node("query", select("okapi"), attribute="color"), "cat", ["okapi"]),
        (node("query", node("relate_s", select(), CAT, concepts="holding")), "bag", ["cat"]),
        (node("query", select("scene"), attribute="place"), "bag", []),
        (node("exist", CAT), "bag", []),
        (node("verify_rel", BAG, CAT, concepts="holding"), "bag", []),
    ],
)
def test_only_a_name_that_is_taken_for_granted_must_have_a_box(tree, seen, unmatched):
    program = linearize(tree)
    matcher = NameMatcher(with_unseen(toy.TABLE, [program]))
    assert matcher.unmatched(program, toy.scene("0", [(seen, "red")]).vectors) == unmatched
