"""Referring expressions: words and program steps that pick out exactly one thing of a world."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from scenemill.sources.sample.catalog import ATTRIBUTES, FAMILIES, Noun
from scenemill.sources.sample.world import Thing, World

SIDES = {"hposition": ("left", "right"), "vposition": ("top", "bottom")}
_HYPERNYM_SHARE = 0.25
_PLAIN_SHARE = 0.7


class UnaskableError(Exception):
    """The world does not allow the question that was begun."""


class Step(NamedTuple):
    """A step of a program, as GQA spells it. `things` are those that its argument names."""

    operation: str
    argument: str
    inputs: tuple["Step", ...] = ()
    things: tuple[Thing, ...] = ()


class Phrase(NamedTuple):
    """Such as "the cat that is not red", and its program."""

    text: str
    step: Step
    thing: Thing


def named(name: str, things: Sequence[Thing]) -> str:
    """GQA's argument for objects: `cat (12,13)`, or `cat (-)` for none."""
    return f"{name} ({','.join([str(thing.object_id) for thing in things]) or '-'})"


def select(name: str, things: Sequence[Thing]) -> Step:
    return Step("select", named(name, things), things=tuple(things))


def relate(name: str, relation: str, role: str, things: Sequence[Thing], anchor: Step) -> Step:
    """`role` is that of the new objects: `s`, `o`, or `_` when they share an attribute."""
    return Step("relate", named(f"{name},{relation},{role}", things), (anchor,), tuple(things))


def categorized(operation: str, category: str, argument: str, source: Step) -> Step:
    """Such as `filter color`, or plain `filter` for an attribute that has no category."""
    return Step(f"{operation} {category}".strip(), argument, (source,))


def inflect(noun: Noun, plural: bool) -> str:
    return noun.plural if plural else noun.singular


def be(thing: Thing) -> str:
    return "are" if thing.plural else "is"


def adjective(attribute: str) -> str:
    return "wooden" if attribute == "wood" else attribute


def side(world: World, thing: Thing, axis: str) -> str:
    """Left, right, top or bottom; empty when the thing is not clearly on one side."""
    x, y, w, h = thing.box
    if axis == "hposition":
        centre, margin = (x + w / 2) / world.width, 0.4
    else:
        centre, margin = (y + h / 2) / world.height, 0.3
    low, high = SIDES[axis]
    return low if centre < margin else high if centre > 1 - margin else ""


class Speaker:
    """Talks about one world. Its methods raise UnaskableError rather than be ambiguous."""

    def __init__(self, world: World, rng: Random) -> None:
        self.world = world
        self.rng = rng
        self.things = [thing for thing in world.described if not thing.rare]
        # Is a "toy cat" a cat, or an animal? Readers differ, so neither word is used beside one.
        vague = world.clutter + [thing for thing in world.described if thing.rare]
        self._avoided = {
            word for thing in vague for word in (thing.kind.singular, thing.kind.family)
        }
        self._edges = set(world.edges)

    def pick[T](self, options: Sequence[T]) -> T:
        if not options:
            raise UnaskableError
        return self.rng.choice(options)

    def other_than(self, value: str, values: Sequence[str]) -> str:
        return self.pick([other for other in values if other != value])

    def may_say(self, word: str) -> bool:
        return word not in self._avoided

    def matching(self, word: str) -> list[Thing]:
        """The things that a singular name or a hypernym covers."""
        if not self.may_say(word):
            raise UnaskableError
        return [thing for thing in self.things if word in (thing.kind.singular, thing.kind.family)]

    def related(self, pool: Sequence[Thing], relation: str, anchor: Thing) -> list[Thing]:
        """Those of the pool that are the subject of the relation to the anchor."""
        return [thing for thing in pool if (thing, relation, anchor) in self._edges]

    def relations(self, subject: Thing, anchor: Thing) -> list[str]:
        return [name for one, name, other in self.world.edges if one is subject and other is anchor]

    def noun(self, thing: Thing, hypernym: bool) -> tuple[str, str, list[Thing]]:
        """A noun for the thing as a question says it, as a program does, and all that it covers."""
        family = thing.kind.family
        if hypernym:
            return inflect(FAMILIES[family], thing.plural), family, self.matching(family)
        return thing.name, thing.name, self.matching(thing.kind.singular)

    def brief(self, thing: Thing, hidden: Sequence[str] = ()) -> Phrase:
        """A phrase with no clause, such as "the red cat", which is safe beside another.

        It says nothing of what is `hidden`: categories, axes, the "name" or the "hypernym".
        """
        hypernym = self._wants_hypernym(thing, hidden)
        spoken, written, pool = self.noun(thing, hypernym)
        step = select(written, [thing])
        if len(pool) == 1 and self.rng.random() < _PLAIN_SHARE:
            return Phrase(f"the {spoken}", step, thing)
        category = self.telling_category(thing, pool, hidden)
        value = thing.look[category]
        step = categorized("filter", category, value, step)
        return Phrase(f"the {adjective(value)} {spoken}", step, thing)

    def refer(self, thing: Thing, hidden: Sequence[str] = ()) -> Phrase:
        """Any phrase for the thing: brief, or with a clause."""
        if self.rng.random() < 0.65:
            return self.brief(thing, hidden)
        clause = self.pick((self._by_attribute, self._by_position, self._by_relation))
        spoken, written, pool = self.noun(thing, self._wants_hypernym(thing, hidden))
        words, step = clause(thing, written, pool, hidden)
        return Phrase(f"the {spoken} {words}", step, thing)

    def telling_category(self, thing: Thing, pool: Sequence[Thing], hidden: Sequence[str]) -> str:
        """A category in which the thing differs from the rest of the pool."""
        return self.pick(
            [
                category
                for category, value in thing.look.items()
                if category not in hidden
                and all(other is thing or other.look[category] != value for other in pool)
            ]
        )

    def _wants_hypernym(self, thing: Thing, hidden: Sequence[str]) -> bool:
        if "name" in hidden or "hypernym" in hidden:
            return "name" in hidden
        return self.may_say(thing.kind.family) and self.rng.random() < _HYPERNYM_SHARE

    def _by_attribute(
        self, thing: Thing, name: str, pool: list[Thing], hidden: Sequence[str]
    ) -> tuple[str, Step]:
        category = self.telling_category(thing, pool, hidden)
        value = thing.look[category]
        words, argument = adjective(value), value
        rivals = {other.look[category] for other in pool if other is not thing}
        if len(rivals) <= 1 and self.rng.random() < 0.6:
            denied = rivals.pop() if rivals else self.other_than(value, ATTRIBUTES[category])
            words, argument = f"not {adjective(denied)}", f"not({denied})"
        step = categorized("filter", category, argument, select(name, [thing]))
        return f"that {be(thing)} {words}", step

    def _by_position(
        self, thing: Thing, name: str, pool: list[Thing], hidden: Sequence[str]
    ) -> tuple[str, Step]:
        axis = self.pick([axis for axis in SIDES if axis not in hidden])
        sides = [side(self.world, other, axis) for other in pool]
        own = side(self.world, thing, axis)
        if "" in sides or sides.count(own) > 1:
            raise UnaskableError
        step = categorized("filter", axis, own, select(name, [thing]))
        return f"{'on' if axis == 'hposition' else 'at'} the {own}", step

    def _by_relation(
        self, thing: Thing, name: str, pool: list[Thing], hidden: Sequence[str]
    ) -> tuple[str, Step]:
        if not SIDES.keys().isdisjoint(hidden):
            raise UnaskableError  # "left of the cat" would hint at the side
        anchor = self.pick([other for other in self.things if other not in pool])
        relation = self.pick(self.relations(thing, anchor))
        if self.related(pool, relation, anchor) != [thing]:
            raise UnaskableError
        landmark = self.brief(anchor)
        step = relate(name, relation, "s", [thing], landmark.step)
        linking = f"that {be(thing)} " if len(self.things) % 2 else ""  # people say it both ways
        return f"{linking}{relation} {landmark.text}", step
