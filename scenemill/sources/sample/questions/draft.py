"""A question before it is given an id and written as a record."""

from collections.abc import Sequence
from typing import NamedTuple

from scenemill.sources.sample.questions.phrases import Phrase, Speaker, Step, be


class Draft(NamedTuple):
    """`types` are GQA's structural, semantic and detailed types, with spaces between."""

    text: str
    program: Step
    answer: str
    types: str
    topic: str = ""  # the category asked about, which is GQA's global group
    fact: str = ""  # questions on one fact share it, and its open question entails the others


def yes_or_no(truth: bool) -> str:
    return "yes" if truth else "no"


def word(speaker: Speaker, wordings: Sequence[str], subject: Phrase | None, **slots: str) -> str:
    """Fills one of the wordings. The subject is `{it}`, and `{be}` and `{do}` agree with it."""
    if subject:
        do = "do" if subject.thing.plural else "does"
        slots |= {"it": subject.text, "be": be(subject.thing), "do": do}
    text = speaker.pick(wordings).format_map(slots)
    return text[0].upper() + text[1:]


def in_any_order(speaker: Speaker, first: str, second: str) -> dict[str, str]:
    """The slots `{a}` and `{b}`. GQA's programs put the answer first, but its questions do not."""
    return {"a": first, "b": second} if speaker.rng.random() < 0.5 else {"a": second, "b": first}


def article(phrase: str) -> str:
    return f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"
