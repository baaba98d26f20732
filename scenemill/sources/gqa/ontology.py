"""GQA's own ontology: objects.txt, attributes.txt and relations.txt.

A line is a label, a count, and then categories and flags in no fixed order. Flags are capitals or
have a colon; the files also use a few in lower case.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from scenemill.schema.errors import InputError
from scenemill.schema.labels import tidy
from scenemill.sources.lines import read_lines

FILES = ("objects.txt", "attributes.txt", "relations.txt")
RELATION_KINDS = ("direct", "comparative", "averb", "pverb")

_ENTRY = re.compile(r"([^,;]+)[,;]\s*\d+\s*(?:[,;](.*))?")
_FLAG = re.compile(r"\D?|pp|.*:.*")


class GqaOntology(Struct, frozen=True):
    """Keyed by tidy label. A label may have no category."""

    objects: dict[str, list[str]]
    attributes: dict[str, list[str]]
    relations: dict[str, str]  # one of RELATION_KINDS


def read_gqa_ontology(folder: Path) -> GqaOntology:
    """The three files of a folder."""
    objects, attributes, relations = (folder / name for name in FILES)
    return GqaOntology(
        _read_categories(objects, ","), _read_categories(attributes, ";"), _read_kinds(relations)
    )


def _read_categories(path: Path, separator: str) -> dict[str, list[str]]:
    categories: dict[str, list[str]] = {}
    for _, label, fields in _entries(path, separator):
        lists = [field.split(",") for field in fields if not _FLAG.fullmatch(field)]
        categories.setdefault(label, []).extend(tidy(name) for names in lists for name in names)
    return categories


def _read_kinds(path: Path) -> dict[str, str]:
    kinds = {}
    for number, label, fields in _entries(path, ","):
        if fields[0] not in RELATION_KINDS:
            expected = ", ".join(RELATION_KINDS)
            raise InputError(f"{path}: line {number}: the type {fields[0]!r} is none of {expected}")
        kinds[label] = fields[0]
    return kinds


def _entries(path: Path, separator: str) -> Iterator[tuple[int, str, list[str]]]:
    lines = read_lines(path)
    if not lines:
        raise InputError(f"{path}: no labels")
    for number, line in lines:
        entry = _ENTRY.fullmatch(line)
        # A line that a spreadsheet saved with other separators must not read as one long category.
        if not entry or (separator == "," and ";" in line):
            form = separator.join(["label", "count", "category"])
            raise InputError(f"{path}: line {number}: expected {form}, found {line[:60]!r}")
        yield number, tidy(entry[1]), list(map(tidy, (entry[2] or "").split(separator)))
