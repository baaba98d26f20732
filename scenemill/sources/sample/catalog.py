"""What the synthetic world is made of: its nouns, attributes and places."""

from collections.abc import Sequence
from itertools import accumulate, product
from random import Random
from typing import NamedTuple


class Noun(NamedTuple):
    """A name in both numbers, and its hypernym."""

    singular: str
    plural: str
    family: str


class Zipf[T]:
    """Draws items, the one of rank r in proportion to `r ** -exponent`."""

    def __init__(self, items: Sequence[T], exponent: float) -> None:
        self.items = items
        self._cumulative = list(accumulate((rank + 1) ** -exponent for rank in range(len(items))))

    def draw(self, rng: Random) -> T:
        return rng.choices(self.items, cum_weights=self._cumulative)[0]


KINDS = Zipf(
    [
        Noun("cat", "cats", "animal"),
        Noun("car", "cars", "vehicle"),
        Noun("shirt", "shirts", "clothing"),
        Noun("table", "tables", "furniture"),
        Noun("house", "houses", "building"),
        Noun("apple", "apples", "fruit"),
        Noun("flower", "flowers", "plant"),
        Noun("chair", "chairs", "furniture"),
        Noun("goose", "geese", "animal"),
        Noun("hat", "hats", "clothing"),
        Noun("truck", "trucks", "vehicle"),
        Noun("banana", "bananas", "fruit"),
        Noun("cactus", "cacti", "plant"),
        Noun("tower", "towers", "building"),
        Noun("butterfly", "butterflies", "animal"),
        Noun("shelf", "shelves", "furniture"),
        Noun("sock", "socks", "clothing"),
        Noun("castle", "castles", "building"),
    ],
    exponent=0.3,
)
"""The head classes. Each has a glyph."""

FAMILIES = {
    family.singular: family
    for family in (
        Noun("animal", "animals", "animal"),
        Noun("building", "buildings", "building"),
        Noun("fruit", "fruits", "fruit"),
        Noun("plant", "plants", "plant"),
        Noun("vehicle", "vehicles", "vehicle"),
    )
} | {
    "clothing": Noun("item of clothing", "items of clothing", "clothing"),
    "furniture": Noun("piece of furniture", "pieces of furniture", "furniture"),
}
"""How a question words each hypernym."""

UNCATEGORIZED = ""
ATTRIBUTES = {
    "color": ("red", "blue", "green", "yellow", "purple", "orange"),
    "material": ("plastic", "wood", "cloth"),
    "shape": ("square", "rectangular"),
    "size": ("large", "small"),
    UNCATEGORIZED: ("shiny", "dull"),
}
PLACES = {
    "outdoors": ("beach", "field", "street"),
    "indoors": ("library", "restaurant", "museum"),
}
WEATHERS = ("clear", "cloudy", "rainy")

LEFT, RIGHT, ABOVE, BELOW, NEAR = "to the left of", "to the right of", "above", "below", "near"

# The tails are compounds, so that a few dozen words give thousands of labels.
_ORIGINS = (
    "antique city country desert festival garden holiday island mountain river village winter"
)
_FORMS = (
    "toy model cartoon souvenir display pocket carnival circus nursery parade puzzle show story"
)
_DEGREES = (
    "slightly badly newly partly freshly neatly roughly heavily lightly carefully fully barely "
    "recently poorly finely evenly loosely hastily nicely oddly richly thinly twice well"
)
_FINISHES = (
    "painted worn used dented faded scratched polished patched washed stained wrapped trimmed "
    "marked tilted chipped mended dusted waxed labeled scuffed cracked coated carved dyed folded "
    "glazed lit packed rubbed sealed shaded soaked stamped weathered"
)


def _compounds(modifiers: str, heads: str) -> list[str]:
    """The heads alone, then each after every modifier."""
    return heads.split() + [" ".join(pair) for pair in product(modifiers.split(), heads.split())]


RARE_MODIFIERS = Zipf(_compounds(_ORIGINS, _FORMS), exponent=0.8)
"""Put before a head class, they make the tail of names: "toy cat", "winter parade hat"."""
RARE_ATTRIBUTES = Zipf(_compounds(_DEGREES, _FINISHES), exponent=0.9)
