"""Concepts that GQA spells in more than one way."""

from typing import NamedTuple

RELATION_ANSWERS = {"to the left of": "left", "to the right of": "right", "in front of": "front"}
"""How a relation is answered when it is one of two options. Others are answered as they are."""

ADJECTIVES = {"wood": "wooden", "metal": "metallic"}
"""The answer to a choice when the question has this form. The program has the noun either way."""

ASKED_AS = {"pose": "activity", "sportactivity": "activity", "room": "place"}
"""Categories that no wording tells apart, so a program has one attribute for them.

"What is he doing?" is `query[activity]`, and `sitting`, a pose, is one of its answers.
"""


class Comparative(NamedTuple):
    """Of two objects, the one that is `more` wins, and the one that is `less` loses."""

    category: str
    more: str
    less: str


COMPARATIVES = {
    "younger": Comparative("age", "young", "old"),
    "older": Comparative("age", "old", "young"),
    "healthier": Comparative("health", "healthy", "unhealthy"),
    "less healthy": Comparative("health", "unhealthy", "healthy"),
    "taller": Comparative("height", "tall", "short"),
    "shorter": Comparative("height", "short", "tall"),
    "longer": Comparative("length", "long", "short"),
    "larger": Comparative("size", "large", "small"),
    "bigger": Comparative("size", "large", "small"),
    "smaller": Comparative("size", "small", "large"),
    "higher": Comparative("elevation", "high", "low"),
    "lower": Comparative("elevation", "low", "high"),
}
"""The concepts of a `choose` step."""


def spell_option(option: str, question: str) -> str:
    """The answer that names an attribute or a relation which the question offers as an option."""
    adjective = ADJECTIVES.get(option)
    if adjective and adjective in question.lower():
        return adjective
    return RELATION_ANSWERS.get(option, option)
