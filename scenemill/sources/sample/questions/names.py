"""Questions on what a thing is, and on whether there is one."""

from scenemill.sources.sample.catalog import ATTRIBUTES, KINDS, Noun
from scenemill.sources.sample.questions.draft import Draft, article, in_any_order, word, yes_or_no
from scenemill.sources.sample.questions.phrases import (
    Phrase,
    Speaker,
    Step,
    UnaskableError,
    adjective,
    categorized,
    inflect,
    select,
)

_EXISTS = ("is there {one}?", "do you see {one} in this picture?", "does the image show {one}?")


def query_name(speaker: Speaker) -> Draft:
    """What is the red animal called?"""
    subject = _unnamed(speaker)
    wordings = ("what {be} {it} called?", "what is the name of {it}?", "what {be} {it}?")
    program = Step("query", "name", (subject.step,))
    text, thing = word(speaker, wordings, subject), subject.thing
    return Draft(text, program, thing.name, "query cat category", thing.kind.family, subject.text)


def choose_name(speaker: Speaker) -> Draft:
    """Is the red animal a cat or a goose?"""
    subject = _unnamed(speaker)
    thing = subject.thing
    kin = [kind for kind in KINDS.items if kind.family == thing.kind.family and kind != thing.kind]
    names = [thing.name, inflect(speaker.pick(kin), thing.plural)]
    options = in_any_order(speaker, *(name if thing.plural else article(name) for name in names))
    wordings = ("{be} {it} {a} or {b}?", "what {be} {it}, {a} or {b}?")
    text = word(speaker, wordings, subject, **options)
    program = Step("choose name", "|".join(names), (subject.step,))
    types = "choose cat categoryThisChoose"
    return Draft(text, program, thing.name, types, thing.kind.family, subject.text)


def exist(speaker: Speaker, truth: bool) -> Draft:
    """Is there a cat?"""
    kind = kind_that_is(speaker, truth)
    plural = speaker.rng.random() < 0.4
    name = inflect(kind, plural)
    wordings = ("are there any {name}?", "do you see any {name}?") if plural else _EXISTS
    text = word(speaker, wordings, None, name=name, one=article(name))
    return Draft(text, _exists(speaker, kind, name), yes_or_no(truth), "verify obj exist")


def exist_with_attribute(speaker: Speaker, truth: bool) -> Draft:
    """Is there a cat that is not red?"""
    thing = speaker.pick(speaker.things)
    name = thing.kind.singular
    pool = speaker.matching(name)
    category = speaker.pick(list(ATTRIBUTES))
    negated = speaker.rng.random() < 0.3
    value = speaker.pick(
        [
            value
            for value in ATTRIBUTES[category]
            if any((other.look[category] == value) != negated for other in pool) == truth
        ]
    )
    spoken = adjective(value)
    one = article(f"{name} that is not {spoken}" if negated else f"{spoken} {name}")
    argument = f"not({value})" if negated else value
    program = Step("exist", "?", (categorized("filter", category, argument, select(name, pool)),))
    text = word(speaker, _EXISTS, None, one=one)
    return Draft(text, program, yes_or_no(truth), "verify obj existAttr")


def exist_two(speaker: Speaker, truth: bool) -> Draft:
    """Is there a cat or a car? Are there both?"""
    operation = speaker.pick(("and", "or"))
    # The first side leaves the answer open, so that the second settles it.
    kinds = kind_that_is(speaker, operation == "and"), kind_that_is(speaker, truth)
    if kinds[0] == kinds[1]:
        raise UnaskableError
    wordings = {
        "and": ("are there both {a} and {b}?", "do you see both {a} and {b} in the photo?"),
        "or": ("is there {a} or {b}?", "do you see either {a} or {b} in the image?"),
    }
    options = in_any_order(speaker, *(article(kind.singular) for kind in kinds))
    program = Step(operation, "", tuple(_exists(speaker, kind, kind.singular) for kind in kinds))
    text = word(speaker, wordings[operation], None, **options)
    return Draft(text, program, yes_or_no(truth), f"logical obj exist{operation.title()}")


def kind_that_is(speaker: Speaker, present: bool) -> Noun:
    """A kind in the image or not. Common kinds are likelier either way, so names tell little."""
    kind = speaker.pick(speaker.things).kind if present else KINDS.draw(speaker.rng)
    if bool(speaker.matching(kind.singular)) != present:
        raise UnaskableError
    return kind


def _exists(speaker: Speaker, kind: Noun, name: str) -> Step:
    return Step("exist", "?", (select(name, speaker.matching(kind.singular)),))


def _unnamed(speaker: Speaker) -> Phrase:
    """A phrase that hides the thing's name: by its hypernym, or as "this red thing"."""
    thing = speaker.pick(speaker.things)
    if speaker.rng.random() < 0.85:
        return speaker.refer(thing, ["name"])
    category = speaker.telling_category(thing, speaker.world.described, ())
    value = thing.look[category]
    text = ("these {} things" if thing.plural else "this {} thing").format(adjective(value))
    return Phrase(text, categorized("filter", category, value, select("this", [thing])), thing)
