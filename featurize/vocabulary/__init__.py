"""The vocabulary: from counts of labels to columns, and from any label to its column."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from scenemill.featurize.vocabulary.aliases import lemma_aliases
from scenemill.featurize.vocabulary.lemmas import (
    attribute_lemma,
    name_colors,
    name_lemma,
    relation_lemma,
)
from scenemill.featurize.vocabulary.nouns import plural_of
from scenemill.io.files import read_json
from scenemill.schema.labels import tidy
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary
from scenemill.sources.vocabularies import PublishedLists, Synonyms, read_published
from scenemill.store.tables import VOCABULARY

if TYPE_CHECKING:  # lemmas load this package, and need no pydantic
    from scenemill.featurize.vocabulary.settings import VocabularySettings

_RESERVED = (NULL, UNKNOWN)

Lemmatizer = Callable[[str], str]


def build_vocabulary(
    names: Mapping[str, int],
    attributes: Mapping[str, int],
    relations: Mapping[str, int],
    settings: "VocabularySettings",
    name_synonyms: Sequence[Synonyms] = (),
    relation_synonyms: Sequence[Synonyms] = (),
    lists: PublishedLists | None = None,
) -> Vocabulary:
    """From the counts of tidy labels in the training graphs, and the lines of alias files.

    `lists`, or else those at `settings.published`, fix the columns.
    """
    if lists is None:
        published = settings.published
        lists = read_published(published) if published else PublishedLists([], [], [])
    if settings.lemmatize is False:
        kinds = (
            (names, settings.classes, lists.classes),
            (attributes, settings.attributes, lists.attributes),
            (relations, settings.relations, lists.relations),
        )
        first, second, third = (
            _labels(counts, tidy if listed else str, size, listed, ())
            for counts, size, listed in kinds
        )
        return Vocabulary(first, second, third, verbatim=True)
    with_colors = Counter(attributes)
    for name, count in names.items():
        for color in name_colors(name):
            with_colors[color] += count
    return Vocabulary(
        _labels(names, name_lemma, settings.classes, lists.classes, name_synonyms),
        _labels(with_colors, attribute_lemma, settings.attributes, lists.attributes, ()),
        _labels(relations, relation_lemma, settings.relations, lists.relations, relation_synonyms),
    )


def read_vocabulary(path: Path) -> Vocabulary:
    """The vocabulary of one of our own stores or detectors, or that of published lists."""
    if own := own_vocabulary(path):
        return read_json(own, Vocabulary)
    from scenemill.featurize.vocabulary.settings import VocabularySettings

    return build_vocabulary({}, {}, {}, VocabularySettings(published=path))


def own_vocabulary(path: Path) -> Path | None:
    """The `vocabulary.json` that `path` is or holds, if any."""
    own = path if path.name == VOCABULARY else path / VOCABULARY
    return own if own.is_file() else None


def class_column(vocabulary: Vocabulary, label: str) -> int:
    """The column of any object name, seen in training or not; UNKNOWN's if it has none."""
    return _column(vocabulary.classes, label, tidy if vocabulary.verbatim else name_lemma)


def attribute_column(vocabulary: Vocabulary, label: str) -> int:
    """As `class_column`, among the attributes."""
    return _column(vocabulary.attributes, label, tidy if vocabulary.verbatim else attribute_lemma)


def relation_column(vocabulary: Vocabulary, label: str) -> int:
    """As `class_column`, among the relations."""
    return _column(vocabulary.relations, label, tidy if vocabulary.verbatim else relation_lemma)


def _column(labels: Labels, label: str, lemmatize: Lemmatizer) -> int:
    return labels.column(label if label in labels.columns else lemmatize(label))


def _labels(
    counts: Mapping[str, int],
    lemmatize: Lemmatizer,
    size: int,
    published: Sequence[Synonyms],
    synonyms: Sequence[Synonyms],
) -> Labels:
    aliases = lemma_aliases(synonyms, lemmatize)
    forms: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in sorted(counts.items()):
        lemma = lemmatize(label)
        forms[aliases.get(lemma, lemma)][label] = count
    if published:
        names, columns = _published_columns(published, lemmatize)
    else:
        ranked = sorted(filter(None, forms), key=lambda lemma: (-forms[lemma].total(), lemma))
        names = (*_RESERVED, *ranked)[:size]
        columns = {name: column for column, name in enumerate(names)}
    columns = {a: columns[lemma] for a, lemma in aliases.items() if lemma in columns} | columns
    totals = [0] * len(names)
    for label, count in sorted(counts.items()):
        column = columns.get(label, columns.get(lemmatize(label)))
        if column is not None:
            columns[label] = column
        totals[columns[UNKNOWN] if column is None else column] += count
    spellings = {
        lemma: dict(uses.most_common()) for lemma, uses in forms.items() if lemma in columns
    }
    return Labels(names, dict(sorted(columns.items())), tuple(totals), spellings)


def _published_columns(
    entries: Sequence[Synonyms], lemmatize: Lemmatizer
) -> tuple[tuple[str, ...], dict[str, int]]:
    """Reserved slots that a list lacks go last, so that its own columns stay where they are."""
    listed = [entry[0] for entry in entries]
    names = (*listed, *(slot for slot in _RESERVED if slot not in listed))
    columns = {name: column for column, name in enumerate(names)}
    spellings = [(s, columns[entry[0]]) for entry in entries for s in entry if s not in _RESERVED]
    lemmas = [(lemmatize(spelling), column) for spelling, column in spellings]
    origins = list(_origins(lemmas)) if lemmatize is name_lemma else []
    for label, column in spellings + lemmas + origins:
        columns.setdefault(label, column)
    return names, columns


def _origins(lemmas: Sequence[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    """For a faulty lemma (`cooky`), the plural that it was cut from, and that one's lemma."""
    for lemma, column in lemmas:
        plural = plural_of(lemma)
        if plural and name_lemma(plural) != lemma:
            yield from [(plural, column), (name_lemma(plural), column)]
