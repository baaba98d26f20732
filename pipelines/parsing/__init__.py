"""Questions to programs: from GQA's own, or by the parser, as jobs and as a Beam transform."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scenemill.pipelines.parsing.questions import ParsedQuestion
    from scenemill.pipelines.parsing.transform import ParseQuestions

__all__ = ["ParseQuestions", "ParsedQuestion"]


def __getattr__(name: str) -> object:
    """Loads these on demand, since `scenemill programs` needs neither Beam nor torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.transform"), name)
