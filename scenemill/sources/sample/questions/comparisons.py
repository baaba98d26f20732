"""Questions that compare things."""

from collections.abc import Callable, Sequence
from itertools import permutations

from scenemill.sources.sample.catalog import ATTRIBUTES, FAMILIES
from scenemill.sources.sample.questions.draft import Draft, in_any_order, word, yes_or_no
from scenemill.sources.sample.questions.phrases import Speaker, Step, UnaskableError, select
from scenemill.sources.sample.world import Thing

_COMPARED = ("color", "material", "shape")
_TWO_ALIKE = {
    "same": ("do {a} and {b} have the same {category}?", "are {a} and {b} alike in {category}?"),
    "different": (
        "do {a} and {b} differ in {category}?",
        "are {a} and {b} different in {category}?",
    ),
}
_TYPES_ALIKE = {
    "same": ("are the {things} of the same type?", "are all the {things} of one kind?"),
    "different": ("are the {things} of different types?", "do the {things} differ in kind?"),
}


def compare_attribute(speaker: Speaker, truth: bool) -> Draft:
    """Do the cat and the car have the same color?"""
    category = speaker.pick(("color", "color", "material", "material", "shape"))
    sense = speaker.pick(("same", "different"))
    alike = truth == (sense == "same")
    pair = _pair(speaker, lambda one, other: (one.look[category] == other.look[category]) == alike)
    options, steps = _phrases(speaker, pair, [category])
    text = word(speaker, _TWO_ALIKE[sense], None, category=category, **options)
    program = Step(f"{sense} {category}", "", steps)
    return Draft(text, program, yes_or_no(truth), f"compare attr two{sense.title()}")


def compare_types(speaker: Speaker, truth: bool) -> Draft:
    """Are the animals of the same type?"""
    pair = _pair(speaker, lambda one, other: one.kind.family == other.kind.family)
    family = pair[0].kind.family
    members = speaker.matching(family)
    if len(members) != 2:
        raise UnaskableError  # of three, two may be alike and one not
    sense = "same" if (pair[0].kind == pair[1].kind) == truth else "different"
    text = word(speaker, _TYPES_ALIKE[sense], None, things=FAMILIES[family].plural)
    program = Step(sense, "type", (select(family, members),))
    return Draft(text, program, yes_or_no(truth), f"compare attr {sense}Type")


def common(speaker: Speaker) -> Draft:
    """What do the cat and the car have in common? They share that attribute and no other."""
    # Two things seldom share only a color, so it is tried most often.
    category = speaker.pick(("color",) * 4 + ("material",) * 2 + ("shape",))
    pair = _pair(
        speaker,
        lambda one, other: set(one.attributes) & set(other.attributes) == {one.look[category]},
    )
    options, steps = _phrases(speaker, pair, _COMPARED)
    wordings = ("what do {a} and {b} have in common?", "what is common to {a} and {b}?")
    text = word(speaker, wordings, None, **options)
    return Draft(text, Step("common", "", steps), category, "compare attr twoCommon")


def compare_sizes(speaker: Speaker) -> Draft:
    """Which is larger, the cat or the car?"""
    large, small = ATTRIBUTES["size"]
    pair = _pair(
        speaker,
        lambda one, other: (
            (one.look["size"], other.look["size"]) == (large, small)
            and one.box.w * one.box.h > 1.25 * other.box.w * other.box.h
            and one.kind != other.kind
        ),
    )
    sense = speaker.pick(("larger", "smaller"))
    pair = pair if sense == "larger" else pair[::-1]
    options, steps = _phrases(speaker, pair, ["size", "hypernym"])
    wordings = ("which is {sense}, {a} or {b}?", "of {a} and {b}, which looks {sense}?")
    text = word(speaker, wordings, None, sense=sense, **options)
    program = Step(f"choose {sense}", "", steps)
    return Draft(text, program, pair[0].name, "compare attr comparativeChoose")


def _pair(speaker: Speaker, suits: Callable[[Thing, Thing], bool]) -> tuple[Thing, ...]:
    return speaker.pick([pair for pair in permutations(speaker.things, 2) if suits(*pair)])


def _phrases(
    speaker: Speaker, pair: Sequence[Thing], hidden: Sequence[str]
) -> tuple[dict[str, str], tuple[Step, ...]]:
    first, second = (speaker.brief(thing, hidden) for thing in pair)
    return in_any_order(speaker, first.text, second.text), (first.step, second.step)
