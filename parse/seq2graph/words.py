"""A question as the parser reads it: words, without case or punctuation."""

import re
import unicodedata
from functools import lru_cache

from scenemill.featurize.vocabulary.nouns import singular
from scenemill.schema.errors import InputError

MAX_WORDS = 64
MAX_CHARACTERS = 10_000
_SHOWN = 60

Words = tuple[str, ...]

WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_ENDING = re.compile(r"(?<=\w\w\w)(?:ing|ed|en)$")
_SILENT = re.compile(r"(?<=\w\w\w)e$|(?<=(\w))\1$")


def split_words(text: str) -> Words:
    """Hyphens stay inside a word; every other mark parts words."""
    return tuple(WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def question_fault(text: str) -> str | None:
    """Why the parser cannot take a question, as a fixed phrase."""
    if len(text) > MAX_CHARACTERS:
        return f"has more than {MAX_CHARACTERS:,} characters"
    if not (words := split_words(text)):
        return "has no words"
    return f"has more than {MAX_WORDS} words" if len(words) > MAX_WORDS else None


def check_question(text: str) -> None:
    """Raises InputError if the parser cannot take it."""
    if fault := question_fault(text):
        shown = text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."
        raise InputError(f"the question {shown!r} {fault}")


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """What `rides` and `riding`, or `men` and `man`, have in common. It need not be a word."""
    return _SILENT.sub("", _ENDING.sub("", singular(word)))


def word_features(word: str) -> tuple[str, str, str]:
    """A word, its stem and its ending. An unknown word often has one of the last two known."""
    return word, f"{stem(word)}~", f"~{word[-2:]}"


def stems(words: Words) -> Words:
    """The stem of each word."""
    return tuple(map(stem, words))
