"""Questions on how two things lie to each other."""

from scenemill.sources.sample.catalog import ABOVE, BELOW, LEFT, NEAR, RIGHT
from scenemill.sources.sample.questions.draft import Draft, article, in_any_order, word, yes_or_no
from scenemill.sources.sample.questions.phrases import (
    Phrase,
    Speaker,
    Step,
    UnaskableError,
    be,
    named,
    relate,
)
from scenemill.sources.sample.world import Thing

_OPPOSITES = {LEFT: RIGHT, RIGHT: LEFT, ABOVE: BELOW, BELOW: ABOVE}
_ANSWERS = {LEFT: "left", RIGHT: "right", ABOVE: ABOVE, BELOW: BELOW}


def query_related(speaker: Speaker) -> Draft:
    """What is above the cat? Which animal is the car near?"""
    thing, anchor = _pair(speaker)
    spoken, written, pool = _sought(speaker, thing, anchor.thing)
    role = speaker.pick("sso")
    if role == "s":
        relation = speaker.pick(speaker.relations(thing, anchor.thing))
        found = speaker.related(pool, relation, anchor.thing)
        wordings = ("{what} {verb} {relation} {it}?", "{what} can be seen {relation} {it}?")
    else:
        relation = speaker.pick(speaker.relations(anchor.thing, thing))
        found = [other for other in pool if speaker.related([anchor.thing], relation, other)]
        wordings = ("{what} {be} {it} {relation}?", "{it} {be} {relation} {what}?")
    if found != [thing]:
        raise UnaskableError
    what = f"which {spoken}" if spoken else "what"
    text = word(
        speaker, wordings, anchor, what=what, verb=be(thing) if spoken else "is", relation=relation
    )
    program = Step("query", "name", (relate(written, relation, role, found, anchor.step),))
    return Draft(text, program, thing.name, f"query rel rel{role.upper()}", thing.kind.family)


def query_alike(speaker: Speaker) -> Draft:
    """Which animal has the same color as the car?"""
    category = speaker.pick(("color", "color", "material"))
    pairs = [
        (one, other)
        for one in speaker.things
        for other in speaker.things
        if one is not other and one.look[category] == other.look[category]
    ]
    thing, model = speaker.pick(pairs)
    spoken, written, pool = _sought(speaker, thing, model)
    alike = [other for other in pool if other.look[category] == model.look[category]]
    if [other for other in alike if other is not model] != [thing]:
        raise UnaskableError
    anchor = speaker.brief(model, [category])
    wordings = (
        "{what} {have} the same {category} as {it}?",
        "{what} {verb} of the same {category} as {it}?",
    )
    many = bool(spoken) and thing.plural
    slots = {"have": "have" if many else "has", "verb": "are" if many else "is"}
    what = f"which {spoken}" if spoken else "what"
    text = word(speaker, wordings, anchor, what=what, category=category, **slots)
    step = relate(written, f"same {category}", "_", [thing], anchor.step)
    program = Step("query", "name", (step,))
    return Draft(text, program, thing.name, "query rel sameRelate", thing.kind.family)


def exist_related(speaker: Speaker, truth: bool) -> Draft:
    """Is there a cat to the left of the car?"""
    thing, anchor = _pair(speaker)
    name = thing.kind.singular
    relation = _relation_that(speaker, thing, anchor.thing, truth)
    found = speaker.related(speaker.matching(name), relation, anchor.thing)
    if bool(found) != truth:
        raise UnaskableError
    wordings = ("is there {one} {relation} {it}?", "do you see {one} {relation} {it}?")
    text = word(speaker, wordings, anchor, one=article(name), relation=relation)
    program = Step("exist", "?", (relate(name, relation, "s", found, anchor.step),))
    return Draft(text, program, yes_or_no(truth), "verify rel existRelS")


def verify_relation(speaker: Speaker, truth: bool) -> Draft:
    """Is the red cat near the car?"""
    other, subject = _pair(speaker)
    _require_only_of_its_name(speaker, other)
    relation = _relation_that(speaker, subject.thing, other, truth)
    wordings = ("{be} {it} {relation} the {name}?", "{do} {it} appear {relation} the {name}?")
    text = word(speaker, wordings, subject, relation=relation, name=other.name)
    argument = named(f"{other.name},{relation},o", [other] if truth else [])
    program = Step("verify rel", argument, (subject.step,), (other,))
    return Draft(text, program, yes_or_no(truth), "verify rel relVerify")


def choose_relation(speaker: Speaker) -> Draft:
    """Is the cat above or below the red car?"""
    thing, anchor = _pair(speaker)
    _require_only_of_its_name(speaker, thing)
    relation = speaker.relations(thing, anchor.thing)[0]
    opposite = _OPPOSITES[relation]
    options = in_any_order(speaker, relation, opposite)
    options["a"] = options["a"].removesuffix(" of")
    wordings = ("{verb} the {name} {a} or {b} {it}?", "where {verb} the {name}, {a} or {b} {it}?")
    text = word(speaker, wordings, anchor, verb=be(thing), name=thing.name, **options)
    argument = named(f"{thing.name},{relation}|{opposite},s", [thing])
    program = Step("choose rel", argument, (anchor.step,), (thing,))
    return Draft(text, program, _ANSWERS[relation], "choose rel relChooser")


def _pair(speaker: Speaker) -> tuple[Thing, Phrase]:
    """A thing, and a phrase for a thing of another kind."""
    thing = speaker.pick(speaker.things)
    other = speaker.pick([other for other in speaker.things if other.kind != thing.kind])
    return thing, speaker.brief(other)


def _sought(speaker: Speaker, thing: Thing, anchor: Thing) -> tuple[str, str, list[Thing]]:
    """As `Speaker.noun`, for a thing whose name is the answer: its hypernym, or any object."""
    family = thing.kind.family
    # Families are small: "which fruit is near the apple?" would give the answer away.
    if family != anchor.kind.family and speaker.may_say(family) and speaker.rng.random() < 0.5:
        return speaker.noun(thing, hypernym=True)
    return "", "_", speaker.world.described


def _relation_that(speaker: Speaker, subject: Thing, other: Thing, holds: bool) -> str:
    """A relation that holds, or one that plainly does not."""
    direction, *near = speaker.relations(subject, other)
    # Three pairs in four are near; these shares make "near" as often false as true.
    if bool(near) == holds and speaker.rng.random() < (0.2 if holds else 0.6):
        return NEAR
    return direction if holds else _OPPOSITES[direction]


def _require_only_of_its_name(speaker: Speaker, thing: Thing) -> None:
    if speaker.matching(thing.kind.singular) != [thing]:
        raise UnaskableError
