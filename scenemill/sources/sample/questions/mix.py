"""Which kinds of question are asked, and how often."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from random import Random

from scenemill.sources.sample.questions import attributes, comparisons, names, relations, setting
from scenemill.sources.sample.questions.draft import Draft
from scenemill.sources.sample.questions.phrases import Speaker, UnaskableError
from scenemill.sources.sample.world import World

Asker = Callable[[Speaker], Draft]

_WORD_ANSWERS: dict[Asker, int] = {
    attributes.query_attribute: 46,
    names.query_name: 26,
    relations.query_related: 20,
    relations.query_alike: 6,
    setting.query_setting: 4,
    attributes.choose_attribute: 8,
    names.choose_name: 4,
    relations.choose_relation: 5,
    setting.choose_setting: 2,
    comparisons.common: 8,
    comparisons.compare_sizes: 3,
}
_YES_OR_NO: dict[Callable[[Speaker, bool], Draft], int] = {
    attributes.verify_attribute: 7,
    attributes.verify_two_attributes: 2,
    names.exist: 4,
    names.exist_with_attribute: 4,
    names.exist_two: 4,
    relations.exist_related: 3,
    relations.verify_relation: 3,
    comparisons.compare_attribute: 4,
    comparisons.compare_types: 2,
    setting.verify_setting: 2,
}
# The answer is drawn before the question, so that neither yes nor no is the better guess.
_ASKERS: list[Asker] = [asker for asker, count in _WORD_ANSWERS.items() for _ in range(count)] + [
    partial(asker, truth=truth)  # type: ignore[call-arg]
    for asker, count in _YES_OR_NO.items()
    for truth in (True, False) * count
]
_TRIES = 4
_DRAWS_PER_QUESTION = 5


def ask(world: World, count: int, rng: Random) -> list[Draft]:
    """`count` distinct questions, or fewer if the world offers too little to ask about."""
    speaker = Speaker(world, rng)
    drafts: dict[str, Draft] = {}
    for _ in range(count * _DRAWS_PER_QUESTION):
        asker = rng.choice(_ASKERS)
        for _ in range(_TRIES):
            with suppress(UnaskableError):
                draft = asker(speaker)
                drafts.setdefault(draft.text, draft)
                break
        if len(drafts) == count:
            break
    return list(drafts.values())
