"""The vocabulary: from counts of labels to columns, and from any label to its column."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from scenemill.featurize.lemmas import attribute_lemma, name_lemma, relation_lemma
from scenemill.featurize.settings import VocabularySettings
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary

Lemmatizer = Callable[[str], str]


def build_vocabulary(
    names: Mapping[str, int],
    attributes: Mapping[str, int],
    relations: Mapping[str, int],
    settings: VocabularySettings,
) -> Vocabulary:
    """From the counts of tidy labels in the training graphs."""
    return Vocabulary(
        _labels(names, name_lemma, settings.classes),
        _labels(attributes, attribute_lemma, settings.attributes),
        _labels(relations, relation_lemma, settings.relations),
    )


def class_column(vocabulary: Vocabulary, label: str) -> int:
    """The column of any object name, seen in training or not; UNKNOWN's if it has none."""
    return _column(vocabulary.classes, label, name_lemma)


def attribute_column(vocabulary: Vocabulary, label: str) -> int:
    """As `class_column`, among the attributes."""
    return _column(vocabulary.attributes, label, attribute_lemma)


def relation_column(vocabulary: Vocabulary, label: str) -> int:
    """As `class_column`, among the relations."""
    return _column(vocabulary.relations, label, relation_lemma)


def _column(labels: Labels, label: str, lemmatize: Lemmatizer) -> int:
    return labels.column(label if label in labels.columns else lemmatize(label))


def _labels(counts: Mapping[str, int], lemmatize: Lemmatizer, size: int) -> Labels:
    forms: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in sorted(counts.items()):
        forms[lemmatize(label)][label] = count
    kept = sorted(forms, key=lambda lemma: (-forms[lemma].total(), lemma))[: size - 2]
    names = (NULL, UNKNOWN, *kept)
    columns = {name: column for column, name in enumerate(names)}
    columns |= {form: columns[lemma] for lemma in kept for form in forms[lemma]}
    totals = [forms[lemma].total() for lemma in kept]
    surface_forms = {lemma: dict(forms[lemma].most_common()) for lemma in kept}
    return Labels(names, columns, (0, sum(counts.values()) - sum(totals), *totals), surface_forms)
