"""A question as the actions that the writer takes, and the text that they spell."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from scenemill.featurize.vocabulary.nouns import plural_of
from scenemill.parse.generator.tokens import is_structure
from scenemill.parse.seq2graph.grammar import COPY, END, FIRST_LABEL, span_bounds
from scenemill.parse.seq2graph.words import WORD, Words

# The writer shares COPY and END with the parser, and numbers its own actions after them.
PLURAL = FIRST_LABEL
"""Makes a plural of the name that was just copied."""
FIRST_WORD = PLURAL + 1

_TOKEN = re.compile(rf"'?{WORD.pattern}|,")
_SPACE_BEFORE_MARK = re.compile(r" (?=[,'])")
_PLURAL_ALREADY = re.compile(r"[^aisu]s$")
_A_BEFORE_VOWEL = re.compile(r"\ba(?= (?:[aeio]|u(?!ni|te)))")


def split_wording(text: str) -> Words:
    """Words, with the commas and the `'s` that the parser ignores. `an` is `a`."""
    return tuple(["a" if word == "an" else word for word in _TOKEN.findall(text.casefold())])


@dataclass(frozen=True)
class Wordings:
    """The writer's lexicon, drawn from training questions alone."""

    features: tuple[str, ...]
    words: tuple[str, ...]  # what the decoder can generate, in the order of its actions
    plurals: dict[str, str]  # as training spelled them: man -> men

    def __post_init__(self) -> None:
        if not self.words:
            raise ValueError("there must be a word to begin a question with")

    def spell(self, actions: Iterable[tuple[int, int]], tokens: Words) -> str:
        """The question that (action, span) pairs write about a program's tokens."""
        words: list[str] = []
        for action, span in actions:
            if action == COPY:
                copied = tokens[slice(*span_bounds(span))]
                words.append(" ".join(text for text in copied if not is_structure(text)))
            elif action == PLURAL:
                words[-1] = self._plural(words[-1])
            elif action != END:
                words.append(self.words[action - FIRST_WORD])
        text = _A_BEFORE_VOWEL.sub("an", " ".join(filter(None, words)))
        return _SPACE_BEFORE_MARK.sub("", text).capitalize() + "?"

    def _plural(self, name: str) -> str:
        if not name or _PLURAL_ALREADY.search(name):
            return name
        return self.plurals.get(name) or plural_of(name) or name
