"""Whether a program says what its question asks. The parser gives any text some program."""

import re

from scenemill.featurize.vocabulary.nouns import words
from scenemill.parse.seq2graph.grammar import MAX_SPAN
from scenemill.parse.seq2graph.lexicon import Lexicon
from scenemill.parse.seq2graph.words import Words, split_words, stem, stems
from scenemill.schema.program import NAME, Operation, Program

_INEXPRESSIBLE = {
    "programs cannot count": r"how (many|much)|number of|count|more|fewer|\d+"
    r"|three|four|five|six|seven|eight|nine|ten|(?<!the )two",
    "programs cannot give reasons": r"why|how come|reason|purpose|caused?",
    "programs cannot tell times or events": r"when|what (time|year)|happen\w*|will",
    "programs cannot read": r"says?|written|spelled",
}
_FRAME = words(
    "a all also an and any appear are article as be being both called could common different do "
    "does doing either has have he her him his how image in is it item kind like located look made "
    "make maybe name object of on or other part photo photograph picture pictured piece place "
    "presented s same scene see seem she showing shown side sort species taken than that the their "
    "them there these they thing think this those to today two type used was what where which who "
    "you color material shape size length height gender pattern race ethnicity ethnic group room "
    "up down out turned"
)
"""The words of GQA's templates. A program's operations stand for them."""
_FRAME_STEMS = frozenset(map(stem, _FRAME))
_SYNONYMS = {"big": "large", "little": "small", "bicycle": "bike", "tap": "faucet"}
_NEGATIONS = words("not no never without neither nor t isn aren doesn don")


def unfaithful(text: str, program: Program, lexicon: Lexicon) -> str | None:
    """Returns why the program cannot stand for the question, or None if it can."""
    asked = split_words(text)
    known = _FRAME.union(lexicon.features)
    if 2 * sum(word in known for word in asked) < len(asked):
        return "most of its words are new to the parser, which reads only English"
    for reason, pattern in _INEXPRESSIBLE.items():
        if re.search(rf"\b({pattern})\b", " ".join(asked)):
            return reason
    if omitted := omitted_words(asked, program, lexicon):
        return f"its program leaves out {', '.join(map(repr, omitted))}"
    return None


def omitted_words(asked: Words, program: Program, lexicon: Lexicon) -> list[str]:
    """The words that matter, and that no step names in any spelling."""
    concepts = {concept for step in program for concept in (*step.concepts, step.attribute)}
    named = {each for concept in concepts for each in stems(split_words(concept))}
    named |= {stem(word) for word, usual in _SYNONYMS.items() if usual in concepts}
    covered = {word for word in asked if stem(word) in named or stem(word) in _FRAME_STEMS}
    if (
        asked[0] == "how"
        and program[0].operation is Operation.QUERY
        and program[0].attribute != NAME
    ):
        covered.update(asked[1:2])  # "how tall" asks for the height
    for start in range(len(asked)):
        for span in (asked[start : start + n + 1] for n in range(MAX_SPAN)):
            if {lexicon.read(span, True), lexicon.read(span, False)} & concepts:
                covered.update(span)
    covered -= _NEGATIONS
    if any(step.negated for step in program):
        covered |= _NEGATIONS
    return [word for word in dict.fromkeys(asked) if word not in covered]
