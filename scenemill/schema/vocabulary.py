"""The detector's labels, and what is known about concepts."""

import hashlib
from typing import Literal

import msgspec
from msgspec import Struct

NULL = "<NULL>"
"""Reserved: the background among classes, and "no attribute" among attributes."""
UNKNOWN = "<UNK>"
"""Reserved: a label that has no column of its own."""

RelationType = Literal["spatial", "semantic", "both"]


class Labels(Struct, frozen=True):
    """One kind of label: classes, attributes or relations."""

    names: tuple[str, ...]  # in column order, NULL and UNKNOWN included
    columns: dict[str, int]  # lemma or surface form -> column; holds NULL and UNKNOWN too
    counts: tuple[int, ...]  # uses in the training graphs, by column
    surface_forms: dict[str, dict[str, int]]  # lemma -> spelling -> count, commonest first

    def __post_init__(self) -> None:
        if not {NULL, UNKNOWN} <= self.columns.keys():
            raise ValueError(f"`columns` lacks {NULL} or {UNKNOWN}")
        if not all(0 <= column < len(self.names) for column in self.columns.values()):
            raise ValueError("`columns` points past `names`")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def listed(self) -> int:
        """How many columns come before the reserved ones that were added to a published list."""
        own = (column for column, name in enumerate(self.names) if name not in (NULL, UNKNOWN))
        return max(own, default=-1) + 1

    def column(self, label: str) -> int:
        """The column of a lemma or of a surface form seen in training, else UNKNOWN's."""
        return self.columns.get(label, self.columns[UNKNOWN])


class Vocabulary(Struct, frozen=True, omit_defaults=True):
    """A symbolic scene vector has a column for each class, then one for each attribute."""

    classes: Labels
    attributes: Labels
    relations: Labels
    verbatim: bool = False  # the names are labels as they were written, and not lemmas

    @property
    def digest(self) -> str:
        """Names the column order, so that a store or a model can refuse another."""
        names = (self.classes.names, self.attributes.names)
        return hashlib.sha256(msgspec.json.encode(names)).hexdigest()[:16]


class Ontology(Struct, frozen=True):
    """Keyed by lemma. A concept that is absent has no known category, hypernym or type."""

    categories: dict[str, tuple[str, ...]]  # red -> (color,); the commonest category first
    hypernyms: dict[str, tuple[str, ...]]  # dog -> (animal,); transitively closed
    relation_types: dict[str, RelationType]
