"""Published lists of labels, and Visual Genome's alias files."""

from collections import Counter
from pathlib import Path

import msgspec
from msgspec import Struct

from scenemill.schema.errors import InputError
from scenemill.schema.labels import tidy
from scenemill.schema.vocabulary import NULL, UNKNOWN
from scenemill.sources.lines import read_lines, read_text

Synonyms = tuple[str, ...]
"""A label, then its other spellings."""

_CCO = "gqa_vocab_taxo.json"
_BOTTOM_UP = ("objects_vocab.txt", "attributes_vocab.txt", "relations_vocab.txt")

_ATTRIBUTES = ("attributes:",)


class PublishedLists(Struct, frozen=True):
    """An entry for each column, in order. Some lists come without relations."""

    classes: list[Synonyms]
    attributes: list[Synonyms]
    relations: list[Synonyms]


class _CcoFile(Struct):
    label2idx: dict[str, int]
    attr2idx: dict[str, int]
    rel2idx: dict[str, int] = {}


def read_published(path: Path) -> PublishedLists:
    """CCO's JSON file or its folder, or the folder of the bottom-up detector's lists."""
    if not path.is_dir():
        return _read_cco(path)
    if (path / _CCO).is_file():
        return _read_cco(path / _CCO)
    classes, attributes, relations = (path / name for name in _BOTTOM_UP)
    if not classes.is_file():
        raise InputError(f"{path}: holds neither {_CCO} nor {classes.name}")
    return PublishedLists(
        _read_list(classes),
        _read_list(attributes),
        _read_list(relations) if relations.is_file() else [],
    )


def is_background(label: str) -> bool:
    """Whether it is a detector's placeholder, such as `__background__` or `__no_attribute__`."""
    return label.startswith("__") and label.endswith("__")


def is_plain_list(path: Path) -> bool:
    """Whether it is a file of labels, and not a folder or JSON."""
    return not path.is_dir() and not read_text(path).lstrip().startswith(("{", "["))


def read_plain_list(path: Path) -> PublishedLists:
    """A name on each line, then perhaps a line `attributes:` and an attribute on each."""
    entries: list[Synonyms] = []
    for number, line in read_lines(path):
        if line.startswith("#") or is_background(line):
            continue
        # `cat, dog` could be two labels, or one with a synonym, or one with a count.
        if any(mark in line for mark in ",;\t"):
            raise InputError(f"{path}: line {number} has several columns; write one label a line")
        entries.append((_spelling(line.strip('"')),))
    end = entries.index(_ATTRIBUTES) if _ATTRIBUTES in entries else len(entries)
    names, attributes = entries[:end], entries[end + 1 :]
    return PublishedLists(
        _checked(str(path), names), attributes and _checked(str(path), attributes), []
    )


def read_synonyms(path: Path) -> list[Synonyms]:
    """A file with comma-separated synonyms on each line."""
    lines = (map(_spelling, line.split(",")) for _, line in read_lines(path))
    groups = (tuple(filter(None, labels)) for labels in lines)
    return [group for group in groups if group]


def _read_list(path: Path) -> list[Synonyms]:
    """The labels of a list, without the background: ids count from the first real label."""
    entries = read_synonyms(path)
    return _checked(str(path), entries[1:] if entries and is_background(entries[0][0]) else entries)


def _read_cco(path: Path) -> PublishedLists:
    try:
        file = msgspec.json.decode(read_text(path), type=_CcoFile)
    except (msgspec.DecodeError, RecursionError) as error:
        hint = f"name {_CCO}, or a folder that holds {_BOTTOM_UP[0]}"
        raise InputError(f"{path}: {error}; {hint}") from error
    return PublishedLists(
        _in_column_order(f"{path}: label2idx", file.label2idx),
        _in_column_order(f"{path}: attr2idx", file.attr2idx),
        _in_column_order(f"{path}: rel2idx", file.rel2idx) if file.rel2idx else [],
    )


def _in_column_order(place: str, columns: dict[str, int]) -> list[Synonyms]:
    if missing := set(range(len(columns))) - set(columns.values()):
        raise InputError(f"{place}: no label has column {min(missing)}")
    return _checked(
        place, [(_spelling(name),) for name in sorted(columns, key=columns.__getitem__)]
    )


def _checked(place: str, entries: list[Synonyms]) -> list[Synonyms]:
    if not entries:
        raise InputError(f"{place}: no labels")
    [(name, uses)] = Counter(entry[0] for entry in entries).most_common(1)
    if uses > 1:
        raise InputError(f"{place}: the label {name!r} occurs twice")
    return entries


def _spelling(label: str) -> str:
    reserved = label.strip().upper()
    return reserved if reserved in (NULL, UNKNOWN) else tidy(label)
