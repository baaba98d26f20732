"""An ontology mined from training questions, and from the graphs that they point into."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from scenemill.featurize.vocabulary.lemmas import attribute_lemma, name_lemma, relation_lemma
from scenemill.featurize.vocabulary.nouns import words
from scenemill.featurize.vocabulary.ontology import close_hypernyms, relation_type
from scenemill.featurize.vocabulary.tallies import (
    ANSWERS,
    REFERENCES,
    RELATIONS,
    STEPS,
    Tallies,
    rows,
    tally_graphs,
    tally_questions,
)
from scenemill.schema.graph import SceneGraph
from scenemill.schema.program import NAME, SCENE, ProgramError
from scenemill.schema.question import Question
from scenemill.schema.vocabulary import Ontology
from scenemill.sources.gqa.steps import StepSpelling, parse_step
from scenemill.store.records import to_table

Evidence = defaultdict[str, Counter[str]]
"""Concept -> its category or hypernym -> how often the data says so."""

NOISE_SHARE = 0.02
"""A category or hypernym with less than this share of a concept's commonest one is noise."""
GENERAL_SHARE = 0.1
"""A word is general if this share of its uses, or more, stands for objects of other names."""
SYNONYM_SHARE = 1 / 3
"""Words that stand for each other about as evenly as this are synonyms."""

_NOT_NAMES = words("he it she they") | {"", SCENE}
_UNPARSED = StepSpelling("exist")


def mine_ontology(questions: Sequence[Question], graphs: Sequence[SceneGraph] = ()) -> Ontology:
    """For data that fits in memory. Graphs, object ids and answers each help, and may be absent."""
    graph_table = to_table(graphs, SceneGraph)
    tallies = tally_questions(to_table(questions, Question), graph_table)
    return ontology_from_tallies(tallies | tally_graphs(graph_table))


def ontology_from_tallies(tallies: Tallies) -> Ontology:
    """The ontology that tallies of questions and graphs support."""
    categories: Evidence = defaultdict(Counter)
    answered: Evidence = defaultdict(Counter)
    relations = {label for label, _ in rows(tallies, RELATIONS)}
    for operation, argument, count in rows(tallies, STEPS):
        step = _parse(operation, argument)
        if step.role:
            relations.update(step.concepts)
        elif step.category not in ("", NAME):
            for concept in step.concepts:
                categories[attribute_lemma(concept)][step.category] += count
    for *subject, operation, argument, answer, count in rows(tallies, ANSWERS):
        step = _parse(operation, argument)
        if step.category == NAME:
            general = name_lemma(_parse(*subject).name)
            for name in step.concepts or (answer,):
                answered[name_lemma(name)][general] += count
        elif step.verb == "query" and answer:
            categories[attribute_lemma(answer)][step.category] += count
    return Ontology(
        {concept: _credible(categories[concept]) for concept in sorted(categories)},
        close_hypernyms(_hypernym_pairs(answered, _referents(tallies))),
        {lemma: relation_type(lemma) for lemma in sorted(set(map(relation_lemma, relations)))},
    )


def _parse(operation: str, argument: str) -> StepSpelling:
    try:
        return parse_step(operation, argument)
    except ProgramError:  # it says nothing here; the programs stage rejects its question
        return _UNPARSED


def _referents(tallies: Tallies) -> Evidence:
    """For each word of the programs, the names that the graphs give to what it stands for."""
    referents: Evidence = defaultdict(Counter)
    for operation, argument, name, count in rows(tallies, REFERENCES):
        referents[name_lemma(_parse(operation, argument).name)][name_lemma(name)] += count
    return referents


def _hypernym_pairs(answered: Evidence, referents: Evidence) -> list[tuple[str, str]]:
    """(name, hypernym), the best attested first."""
    evidence: Evidence = defaultdict(Counter)
    for name, word, count in _attested(answered, referents):
        if name != word and name not in _NOT_NAMES and word not in _NOT_NAMES:
            evidence[name][word] += count
    ranked = sorted(
        (-counts[word], name, word)
        for name, counts in evidence.items()
        for word in _credible(counts)
        if evidence.get(word, Counter())[name] < SYNONYM_SHARE * counts[word]
    )
    return [(name, word) for _, name, word in ranked]


def _attested(answered: Evidence, referents: Evidence) -> Iterator[tuple[str, str, int]]:
    for name, asked in answered.items():
        yield from ((name, word, count) for word, count in asked.items())
    for word, names in referents.items():
        others = {name: count for name, count in names.items() if name != word}
        # A word that stands for just one other name is its synonym, as fridge is.
        if len(others) > 1 and sum(others.values()) >= GENERAL_SHARE * names.total():
            yield from ((name, word, count) for name, count in others.items())


def _credible(counts: Counter[str]) -> tuple[str, ...]:
    least = NOISE_SHARE * max(counts.values())
    return tuple(sorted((k for k in counts if counts[k] >= least), key=lambda k: (-counts[k], k)))
