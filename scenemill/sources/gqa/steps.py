"""One step of a GQA program, taken apart."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from scenemill.schema.labels import tidy
from scenemill.schema.program import NAME, ProgramError
from scenemill.schema.spellings import COMPARATIVES

Verb = Literal[
    "select",
    "filter",
    "relate",
    "query",
    "verify",
    "verify rel",
    "choose",
    "choose rel",
    "compare",
    "same",
    "different",
    "common",
    "exist",
    "and",
    "or",
]

_WITH_IDS = frozenset({"select", "relate", "verify rel", "choose rel"})
_ANY_OBJECT = ("_", "this")
_NEGATION = re.compile(r"not ?\((.*)\)")
_LABEL = re.compile(r"[^(),|_?]+")


class StepSpelling(Struct, frozen=True, gc=False):
    """What a step says. Every word is tidy, and none is a lemma yet.

    `relate: man,on,s (5)` has the name `man`, the concept `on`, the role `s` and the id `5`.
    `relate: _,same color,_` has only the category `color`.
    `choose taller` has the verb `compare` and the concept `taller`.
    """

    verb: Verb
    category: str = ""
    name: str = ""  # of the object that the step brings in; empty for any object
    concepts: tuple[str, ...] = ()  # an attribute, a relation, or two options in GQA's order
    negated: bool = False
    role: Literal["s", "o", ""] = ""  # the named object is the relation's subject or its object
    object_ids: tuple[str, ...] = ()


def parse_step(operation: str, argument: str) -> StepSpelling:
    """Raises ProgramError on a spelling that is not known."""
    words = without_ids(operation, argument)
    spelling = _parse_words(operation, words)
    ids = argument[len(words) :].strip("() ").replace(",", " ").split()
    object_ids = tuple([object_id for object_id in ids if object_id != "-"])
    return replace(spelling, object_ids=object_ids) if object_ids else spelling


def without_ids(operation: str, argument: str) -> str:
    """The argument up to its closing `(1234)`, `(1,2,3)` or `(-)`."""
    if operation in _WITH_IDS or tidy(operation) in _WITH_IDS:
        words, _, ids = argument.rpartition("(")
        if words and ids.strip("0123456789,- ") == ")":
            return words
    return argument


@lru_cache(maxsize=1 << 16)
def _parse_words(operation: str, argument: str) -> StepSpelling:
    try:
        spelling = _parse_tidy(tidy(operation), tidy(argument))
    except ValueError:
        raise ProgramError("unknown argument", f"{operation}: {argument.strip()}") from None
    if spelling is None:
        raise ProgramError("unknown operation", operation)
    return spelling


def _parse_tidy(operation: str, argument: str) -> StepSpelling | None:
    """None if the operation is unknown; raises ValueError if its argument is."""
    verb, _, category = operation.partition(" ")
    match verb, category:
        case "select", "":
            return StepSpelling("select", name=_object_name(argument))
        case "relate", "":
            return _relation("relate", argument, options=1)
        case "verify", "rel":
            return _relation("verify rel", argument, options=1)
        case "choose", "rel":
            return _relation("choose rel", argument, options=2)
        case "filter" | "verify", _:
            negation = _NEGATION.fullmatch(argument)
            concept = _label(negation[1] if negation else argument)
            return StepSpelling(verb, category, concepts=(concept,), negated=bool(negation))
        case "choose", _ if argument:
            return StepSpelling("choose", category, concepts=_options(argument, 2))
        case "choose", _ if category in COMPARATIVES:
            return StepSpelling("compare", concepts=(category,))
        case "query", "":
            return StepSpelling("query", _category(argument))
        case "same" | "different", _:
            if category and argument:
                raise ValueError
            shared = _category(category or argument)
            return StepSpelling(verb, NAME if shared == "type" else shared)
        case "exist" | "and" | "or" | "common", "":
            if argument not in ("", "?"):
                raise ValueError
            return StepSpelling(verb)
    return None


def _relation(verb: Verb, argument: str, options: int) -> StepSpelling:
    name, relation, role = map(str.strip, argument.split(","))
    match role:
        case "s" | "o":
            concepts = _options(relation, options)
            return StepSpelling(verb, name=_object_name(name), concepts=concepts, role=role)
        case "_" if verb == "relate" and relation.startswith("same "):
            return StepSpelling(verb, _category(relation.removeprefix("same ")), _object_name(name))
    raise ValueError


def _options(text: str, count: int) -> tuple[str, ...]:
    options = tuple([_label(option) for option in text.split("|")])
    if len(options) != count:
        raise ValueError
    return options


def _object_name(text: str) -> str:
    return "" if text in _ANY_OBJECT else _label(text)


def _category(text: str) -> str:
    if text == "none":  # GQA wrote out a missing category, so what is asked for is lost
        raise ValueError
    return _label(text)


def _label(text: str) -> str:
    label = text.strip()
    if not _LABEL.fullmatch(label):
        raise ValueError
    return label
