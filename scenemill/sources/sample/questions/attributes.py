"""Questions on the attributes and the position of one thing."""

from scenemill.sources.sample.catalog import ATTRIBUTES
from scenemill.sources.sample.questions.draft import Draft, in_any_order, word, yes_or_no
from scenemill.sources.sample.questions.phrases import (
    SIDES,
    Phrase,
    Speaker,
    Step,
    UnaskableError,
    adjective,
    categorized,
    side,
)

_QUERIES = {
    "color": ("what color {be} {it}?", "what is the color of {it}?", "which color {do} {it} have?"),
    "material": (
        "what {be} {it} made of?",
        "what material {be} {it}?",
        "which material was used to make {it}?",
    ),
    "shape": ("what shape {be} {it}?", "what is the shape of {it}?"),
    "size": ("how big {be} {it}?", "what is the size of {it}?", "what size {be} {it}?"),
    "hposition": ("on which side of the picture {be} {it}?", "which side {be} {it} on?"),
}
_QUERIED = ("color",) * 5 + ("material",) * 2 + ("shape", "size", "hposition")
_CHECKED = ("color", "color", *ATTRIBUTES, *SIDES)
_CHECKS = {
    "material": ("{be} {it} made of {value}?", "was {value} used to make {it}?"),
    "hposition": (
        "{be} {it} in the {value} half of the image?",
        "{be} {it} in the {value} part of the photo?",
    ),
}
_CHECKS["vposition"] = _CHECKS["hposition"]
_PLAIN_CHECKS = ("{be} {it} {value}?", "{do} {it} look {value}?", "{do} {it} seem to be {value}?")
_CHOICES = {
    "material": ("{be} {it} made of {a} or {b}?", "what {be} {it} made of, {a} or {b}?"),
    "hposition": (
        "{be} {it} in the {a} or the {b} half of the image?",
        "in which part of the photo {be} {it}, the {a} or the {b}?",
    ),
}
_CHOICES["vposition"] = _CHOICES["hposition"]
_PLAIN_CHOICES = ("{be} {it} {a} or {b}?", "{do} {it} look {a} or {b}?")


def query_attribute(speaker: Speaker) -> Draft:
    """What color is the cat?"""
    category = speaker.pick(_QUERIED)
    subject, value, _ = _fact(speaker, category)
    text = word(speaker, _QUERIES[category], subject)
    program = Step("query", category, (subject.step,))
    return Draft(text, program, value, "query attr directWhich", category, _key(subject, category))


def verify_attribute(speaker: Speaker, truth: bool) -> Draft:
    """Is the cat red?"""
    category = speaker.pick(_CHECKED)
    subject, value, wrong = _fact(speaker, category)
    asked = value if truth else wrong
    text = word(speaker, _CHECKS.get(category, _PLAIN_CHECKS), subject, value=asked)
    program = categorized("verify", category, asked, subject.step)
    types = "verify attr verifyAttr"
    return Draft(text, program, yes_or_no(truth), types, fact=_key(subject, category))


def choose_attribute(speaker: Speaker) -> Draft:
    """Is the cat red or blue?"""
    category = speaker.pick(_CHECKED)
    subject, value, wrong = _fact(speaker, category)
    options = in_any_order(speaker, value, wrong)
    text = word(speaker, _CHOICES.get(category, _PLAIN_CHOICES), subject, **options)
    program = categorized("choose", category, f"{value}|{wrong}", subject.step)
    return Draft(text, program, value, "choose attr chooseAttr", category, _key(subject, category))


def verify_two_attributes(speaker: Speaker, truth: bool) -> Draft:
    """Is the cat both red and small? One selection feeds both checks."""
    categories = speaker.rng.sample(list(ATTRIBUTES), 2)
    subject = speaker.refer(speaker.pick(speaker.things), categories)
    first, second = (subject.thing.look[category] for category in categories)
    if not truth:
        second = speaker.other_than(second, ATTRIBUTES[categories[1]])
    wordings = ("{be} {it} both {a} and {b}?", "{do} {it} look {a} and {b}?")
    options = in_any_order(speaker, adjective(first), adjective(second))
    checks = (
        categorized("verify", categories[0], first, subject.step),
        categorized("verify", categories[1], f"{second} ", subject.step),  # GQA's stray space
    )
    text = word(speaker, wordings, subject, **options)
    return Draft(text, Step("and", "", checks), yes_or_no(truth), "logical attr verifyAttrs")


def _fact(speaker: Speaker, category: str) -> tuple[Phrase, str, str]:
    """A phrase for some thing, that thing's value in the category, and a value that it lacks."""
    thing = speaker.pick(speaker.things)
    value = side(speaker.world, thing, category) if category in SIDES else thing.look[category]
    if not value:
        raise UnaskableError
    wrong = speaker.other_than(value, SIDES.get(category) or ATTRIBUTES[category])
    return speaker.refer(thing, [category]), value, wrong


def _key(subject: Phrase, category: str) -> str:
    return f"{subject.text} {category}"
