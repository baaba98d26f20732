"""What a gold graph says of its objects, as log-probabilities.

Nothing is quite impossible. When no object fits a whole question, the nearest fit still answers.
"""

import math
from functools import cached_property

import numpy as np

from scenemill.featurize.vocabulary.lemmas import (
    attribute_lemma,
    name_colors,
    name_lemma,
    relation_lemma,
)
from scenemill.schema.graph import SceneGraph
from scenemill.schema.program import NAME, POSITIONS, SCENE
from scenemill.schema.spellings import ASKED_AS, COMPARATIVES
from scenemill.schema.vocabulary import Ontology
from scenemill.train.fol.geometry import MEASURES, position_scores
from scenemill.train.fol.implied import GENDERS, implied_attributes

TRUE = 0.0
LIKELY = math.log(0.9)
UNLIKELY = -4.0
UNKNOWN = -8.0
FALSE = -16.0

_PLACE = "place"


class Facts:
    """One image. Its objects come largest first, which settles ties; the whole image is last."""

    def __init__(self, graph: SceneGraph, ontology: Ontology) -> None:
        self._graph = graph
        self._ontology = ontology
        boxes = np.array([item.box for item in graph.objects]).reshape(-1, 4)
        self._order = np.argsort(-MEASURES["large"](boxes), kind="stable")
        self._boxes = boxes[self._order] / ([max(graph.width, 1), max(graph.height, 1)] * 2)
        self._objects = [graph.objects[index] for index in self._order.tolist()]
        self.names = [item.name for item in self._objects]
        self.lemmas = list(map(name_lemma, self.names))
        self.size = len(self.names) + 1

    def unary(self, attribute: str, concept: str) -> list[float]:
        """(size,): whether the concept holds of each object."""
        if concept in POSITIONS.get(attribute, ()):
            return [*position_scores(self._boxes, concept).clip(FALSE).tolist(), FALSE]
        if attribute == NAME:
            # Beside a boy, "person" is a poor answer to "who is it?".
            by_own = 2 * LIKELY if concept in self._hypernyms else TRUE
            return [*self._is_called(concept, by_own, by_hypernym=UNLIKELY), FALSE]
        concept = attribute_lemma(concept)
        categories = self._categories(concept)
        held = TRUE if not attribute or attribute in categories else UNLIKELY
        # A blue cup is not red, but one of no stated colour might be.
        scores = [
            held if concept in own else UNKNOWN if categories.isdisjoint(stated) else FALSE
            for own, stated in zip(self._attributes, self._stated_categories, strict=True)
        ]
        return [*scores, TRUE if attribute and concept in self._setting(attribute) else FALSE]

    def named(self, name: str) -> list[float]:
        """(size,): whether a question may mean each object by the name. No name means any."""
        if name == SCENE:
            return [FALSE] * len(self.names) + [TRUE]
        if not name:
            scores = [TRUE] * len(self.names)
        elif name in GENDERS:
            scores = [TRUE if GENDERS[name] in own else FALSE for own in self._attributes]
        elif name == "they":
            pairs = zip(self.names, self.lemmas, strict=True)
            scores = [FALSE if spelling == lemma else TRUE for spelling, lemma in pairs]
        else:
            scores = self._is_called(name, TRUE, by_hypernym=LIKELY)
        return [*scores, FALSE]

    def ranked(self, comparative: str) -> list[float]:
        """(size,): scores that order the objects, by their boxes or else by their attributes."""
        _, more, less = COMPARATIVES.get(comparative, ("", comparative, ""))
        if more in MEASURES:
            amounts = MEASURES[more](self._boxes)
        else:
            amounts = np.array([(more in own) - (less in own) for own in self._attributes])
        ranks = np.argsort(np.argsort(-amounts, kind="stable"))
        return [*(LIKELY + UNKNOWN * ranks / self.size).tolist(), FALSE]

    def pairs(self, relation: str) -> np.ndarray:
        """(edges, 2): the subject and the object of each edge of a relation."""
        wanted = relation_lemma(relation)
        spellings = {name for name in self._relation_names if relation_lemma(name) == wanted}
        edges = [(e.subject, e.object) for e in self._graph.relations if e.name in spellings]
        return np.argsort(self._order)[np.array(edges, np.int64).reshape(-1, 2)]

    def relations(self) -> list[str]:
        """Those that hold somewhere in the image."""
        return sorted(set(map(relation_lemma, self._relation_names)))

    def concepts(self, attribute: str) -> list[str]:
        """The values that the attribute may have in this image, likeliest first."""
        if attribute == NAME:
            return list(dict.fromkeys(self.lemmas))
        if attribute in POSITIONS:
            return list(POSITIONS[attribute])
        held = dict.fromkeys([concept for own in self._attributes for concept in own])
        fitting = [c for c in held if not attribute or attribute in self._categories(c)]
        unsorted = [concept for concept in held if not self._categories(concept)]
        return list(dict.fromkeys([*self._setting(attribute), *fitting, *unsorted, *held]))

    @cached_property
    def _kinds(self) -> list[set[str]]:
        return [{lemma, *self._ontology.hypernyms.get(lemma, ())} for lemma in self.lemmas]

    @cached_property
    def _hypernyms(self) -> set[str]:
        return {name for lemma in self.lemmas for name in self._ontology.hypernyms.get(lemma, ())}

    @cached_property
    def _attributes(self) -> list[list[str]]:
        return [
            [
                *map(attribute_lemma, item.attributes),
                *name_colors(item.name),
                *implied_attributes(kinds),
            ]
            for item, kinds in zip(self._objects, self._kinds, strict=True)
        ]

    @cached_property
    def _stated_categories(self) -> list[set[str]]:
        return [set().union(*map(self._categories, own)) for own in self._attributes]

    @cached_property
    def _relation_names(self) -> set[str]:
        return {edge.name for edge in self._graph.relations}

    def _is_called(self, name: str, by_own: float, by_hypernym: float) -> list[float]:
        return [
            by_own if name == lemma else by_hypernym if name in kinds else FALSE
            for lemma, kinds in zip(self.lemmas, self._kinds, strict=True)
        ]

    def _categories(self, concept: str) -> set[str]:
        return {ASKED_AS.get(name, name) for name in self._ontology.categories.get(concept, ())}

    def _setting(self, attribute: str) -> list[str]:
        """The values that the whole image has."""
        if attribute == _PLACE:
            places = [
                lemma
                for lemma, kinds in zip(self.lemmas, self._kinds, strict=True)
                if _PLACE in kinds or _PLACE in self._categories(lemma)
            ]
            return places + self.lemmas
        stated = {"location": self._graph.location, "weather": self._graph.weather}.get(attribute)
        return [stated] if stated else []
