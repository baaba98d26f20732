"""The vocabularies of the ready detectors."""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from scenemill.featurize.ready.settings import ReadyName
from scenemill.featurize.vocabulary import build_vocabulary, read_vocabulary
from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary
from scenemill.sources.vocabularies import PublishedLists, is_plain_list, read_plain_list

BOTTOM_UP_SIZES = (1600, 400)  # classes, attributes
BOTTOM_UP_LISTS = (
    "objects_vocab.txt and attributes_vocab.txt, in demo/data/genome/1600-400-20 of "
    "https://github.com/airsplay/py-bottom-up-attention"
)
NUMBERED = (
    f"bottom-up's labels are numbered. For names, give --vocabulary a folder with {BOTTOM_UP_LISTS}"
)


def ready_vocabulary(name: ReadyName, path: Path | None) -> Vocabulary:
    """The detector's labels: those at `path`, or else its default ones. Raises InputError."""
    return _zero_shot(path) if name == "zero-shot" else _bottom_up(path)


def own_lists(path: Path) -> PublishedLists:
    """A plain list of names. If it has no attributes, it gets the built-in ones."""
    lists = read_plain_list(path)
    return replace(lists, attributes=lists.attributes or _as_list(_frequencies("attributes")))


def people_and_barred(vocabulary: Vocabulary) -> tuple[list[bool], list[bool]]:
    """Which classes name a person, and which attributes a person is never given."""
    people, barred = map(set, _everyday()["people"].values())
    return (
        [name_lemma(name).rpartition(" ")[2] in people for name in vocabulary.classes.names],
        [not barred.isdisjoint(name.split()) for name in vocabulary.attributes.names],
    )


def _zero_shot(path: Path | None) -> Vocabulary:
    """Its counts are zero-shot's priors. One's own labels are all taken as equally likely."""
    names, attributes = _frequencies("names"), _frequencies("attributes")
    if path is None:
        return _vocabulary(
            PublishedLists(_as_list(names), _as_list(attributes), []), names, attributes
        )
    if is_plain_list(path):
        lists = own_lists(path)
        own = _vocabulary(lists, {}, {})
        built_in = lists.attributes == _as_list(attributes)
        counted = _zero_shot(None).attributes if built_in else _equal(own.attributes)
        return replace(own, classes=_equal(own.classes), attributes=counted)
    given = read_vocabulary(path)
    return replace(
        given,
        classes=_counted(given.classes, names),
        attributes=_counted(given.attributes, attributes),
    )


def _bottom_up(path: Path | None) -> Vocabulary:
    if path is None:
        classes, attributes = (
            _as_list(f"{kind} {number}" for number in range(size))
            for kind, size in zip(("class", "attribute"), BOTTOM_UP_SIZES, strict=True)
        )
        return _vocabulary(PublishedLists(classes, attributes, []), {}, {})
    given = read_vocabulary(path)
    for labels, size in zip((given.classes, given.attributes), BOTTOM_UP_SIZES, strict=True):
        if labels.names[size:] != (NULL, UNKNOWN):
            raise InputError(
                f"{path}: has {len(labels) - 2:,} labels where bottom-up has {size:,}; "
                f"its lists are {BOTTOM_UP_LISTS}"
            )
    return given


def _vocabulary(
    lists: PublishedLists, names: dict[str, int], attributes: dict[str, int]
) -> Vocabulary:
    return build_vocabulary(names, attributes, {}, VocabularySettings(), lists=lists)


def _counted(labels: Labels, frequencies: dict[str, int]) -> Labels:
    """Published lists have no counts, so they borrow the built-in frequencies."""
    if any(labels.counts):
        return labels
    counts = [0] * len(labels)
    for label, frequency in frequencies.items():
        if label in labels.columns:
            counts[labels.columns[label]] += frequency
    return replace(labels, counts=tuple(counts))


def _as_list(labels: Iterable[str]) -> list[tuple[str, ...]]:
    return [(label,) for label in labels]


def _equal(labels: Labels) -> Labels:
    return replace(labels, counts=tuple(int(name not in (NULL, UNKNOWN)) for name in labels.names))


def _frequencies(kind: str) -> dict[str, int]:
    """The built-in `names` or `attributes`, each with its rough frequency."""
    groups = _everyday()[kind].items()
    return {label: int(frequency) for frequency, labels in groups for label in labels}


@cache
def _everyday() -> dict[str, dict[str, list[str]]]:
    tables = tomllib.loads(Path(__file__).with_name("everyday.toml").read_text(encoding="utf-8"))
    return {
        name: {key: [label.strip() for label in text.split(",")] for key, text in table.items()}
        for name, table in tables.items()
    }
