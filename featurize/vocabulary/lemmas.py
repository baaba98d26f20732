"""One lemma for all the spellings of a label. A lemma depends on nothing but its label."""

import re
from collections.abc import Callable
from functools import lru_cache

from scenemill.featurize.vocabulary.nouns import singular, words
from scenemill.schema.labels import tidy
from scenemill.schema.spellings import ADJECTIVES

_CACHED = 1 << 17
_LONGEST = 1000  # characters; rewriting takes time in the square of the length

_APOSTROPHES = re.compile("[`\u00b4\u2018\u2019]")
# Inside a word these marks belong to it: t-shirt, man's, 3.5, red/white, 10:35.
_STRAY_MARKS = re.compile(r"[^\w\s&'./:-]|_|(?<!\w)['./:-]+|['./:-]+(?!\w)")
_ARTICLE = re.compile(r"^(?:an?|the) (?!(?:and|or|of|on|in|is) )")
_COUNT = re.compile(r"^(?:two|three|four|five|six|several|some|many) (?!(?:of|way|wheeler)s?\b)")
_COLOR = (
    r"(?:(?:light|dark) )?"
    r"(?:beige|black|blue|brown|gold|gr[ae]y|green|orange|pink|purple|red|silver|tan|white|yellow)"
)
_LEADING_COLORS = re.compile(rf"^{_COLOR}(?:(?: and | & |[ /-]){_COLOR})*+ (?:colou?red )?+")
# The head noun comes just before the first of these, or else last.
_LINKS = words("""
    of on in at with for from near by under above behind beside over to and or & is are has have
""")
# After these colours, these words make a name: an orange slice need not be orange.
_COLOR_NAMES = {
    "black": words("bean bear berry bird board olive pepper"),
    "blue": words("berry bird cheese jay"),
    "brown": words("bear rice sugar"),
    "gold": words("finch fish medal"),
    "green": words("bean house onion pepper tea"),
    "orange": words("grove half juice peel piece rind section segment slice soda tree wedge"),
    "red": words("cabbage onion panda pepper sox wine"),
    "silver": words("ware"),
    "white": words("board cap chocolate house sox wine"),
}
# Beside these words, a noun that is otherwise kept plural is an ordinary plural.
_COUNTED = {
    "glasses": ("glass", words("beer champagne cocktail drinking juice martini shot water wine")),
    "goods": ("good", words("baked")),
    "trunks": ("trunk", words("elephant elephants tree trees")),
}
_ATTRIBUTE_SPELLINGS = {"blonde": "blond"} | {
    spelling: noun for noun, spelling in ADJECTIVES.items()
}
_RELATION_PADDING = re.compile(r"^(?:is|are) | (?:an?|the)$")


@lru_cache(maxsize=_CACHED)
def name_lemma(label: str) -> str:
    """An object's name with its head noun singular, and no article, count or leading colour."""
    return _settle(label, lambda name: _singular_head(_split_colors(_bare(name))[1]))


@lru_cache(maxsize=_CACHED)
def name_colors(label: str) -> tuple[str, ...]:
    """The colours that `name_lemma` takes off, as attribute lemmas."""
    colors, _ = _split_colors(_settle(label, _bare))
    return tuple(map(attribute_lemma, re.findall(_COLOR, colors)))


@lru_cache(maxsize=_CACHED)
def attribute_lemma(label: str) -> str:
    """Attributes are not nouns, so `parked` and `lit` stay. Only second spellings are joined."""
    return _settle(label, _respell_attribute)


@lru_cache(maxsize=_CACHED)
def relation_lemma(label: str) -> str:
    """`is on a` becomes `on`. Verbs keep their form, as `pulling` is not `pulled`."""
    return _settle(label, lambda relation: _RELATION_PADDING.sub("", relation))


def _settle(label: str, rewrite: Callable[[str], str]) -> str:
    """Rewrites until nothing changes, so that a lemma is its own lemma."""
    seen = set()
    label = tidy(label)
    while label not in seen and len(label) <= _LONGEST:
        seen.add(label)
        label = rewrite(tidy(_STRAY_MARKS.sub(" ", _APOSTROPHES.sub("'", label))) or label)
    return label


def _bare(name: str) -> str:
    return _COUNT.sub("", _ARTICLE.sub("", name))


def _split_colors(name: str) -> tuple[str, str]:
    match = _LEADING_COLORS.match(name)
    if not match:
        return "", name
    colors, rest = name[: match.end()], name[match.end() :]
    following = rest.partition(" ")[0]
    if following in _LINKS:
        return "", name
    others, _, last = colors.rstrip().rpartition(" ")
    if not others and singular(following) in _COLOR_NAMES.get(last, ()):
        return "", name
    return colors, rest


def _singular_head(name: str) -> str:
    parts = name.split(" ")
    head = next((i for i, word in enumerate(parts[1:]) if word in _LINKS), len(parts) - 1)
    counted, signs = _COUNTED.get(parts[head], ("", frozenset()))
    parts[head] = singular(parts[head]) if signs.isdisjoint(parts) else counted
    return " ".join(parts)


def _respell_attribute(attribute: str) -> str:
    attribute = _ARTICLE.sub("", attribute)
    return _ATTRIBUTE_SPELLINGS.get(attribute, re.sub(r"\bgrey\b", "gray", attribute))
