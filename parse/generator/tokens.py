"""A program as the tokens that the writer reads."""

from scenemill.parse.seq2graph.actions import Filling
from scenemill.parse.seq2graph.grammar import SLOTS


def token(step: Filling) -> str:
    """A concept is one token, as it is spelled. All else is in angle brackets."""
    if step.is_concept:
        return str(step.value)
    # The place tells the first input of a relation from the second.
    return f"<{SLOTS[step.slot].place} {step.value}>"


def is_structure(text: str) -> bool:
    """Whether a token is a node, an attribute or a shared input."""
    return text.startswith("<") and text.endswith(">")
