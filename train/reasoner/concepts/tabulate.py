"""Builds the concept table from the vocabulary, the ontology and the training questions."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.schema.program import NAME, POSITIONS, Operation
from scenemill.schema.question import ProgramQuestion
from scenemill.schema.spellings import COMPARATIVES, RELATION_ANSWERS
from scenemill.schema.vocabulary import NULL, UNKNOWN, Ontology, Vocabulary
from scenemill.train.reasoner.concepts.labels import LabelIndex
from scenemill.train.reasoner.concepts.table import (
    ANY_RELATION,
    FIXED_CATEGORIES,
    OTHER,
    RELATION_CATEGORIES,
    RESERVED,
    Answer,
    Concept,
    ConceptTable,
    Term,
    answer_term,
    can_answer,
    option_terms,
    plain_spelling,
    step_terms,
)


class Tally(Struct):
    """What some training questions name."""

    terms: list[tuple[str, Term]]  # each with a category that it was used in, or ""
    categories: list[str]
    answers: list[tuple[Term, str, int]]  # a term, a spelling of it, and how often


def tally(questions: Iterable[ProgramQuestion]) -> Tally:
    """Counts one shard. Questions that lack a program or an answer tell nothing."""
    asked = Counter((q.program, q.answer) for q in questions if q.program and q.answer)
    programs = {program for program, _ in asked}
    steps = {step for program in programs for step in program}
    terms = {(step.attribute, term) for step in steps for term in step_terms(step)}
    terms |= {("", term) for program in programs for term in option_terms(program) if term.word}
    answers: Counter[tuple[Term, str]] = Counter()
    for (program, answer), count in asked.items():
        if can_answer(program, answer):
            root = program[0]
            term = answer_term(root, answer)
            terms.add((root.attribute if root.operation is Operation.QUERY else "", term))
            answers[term, answer] += count
    categories = {step.attribute for step in steps} - {""}
    spelled = sorted((*key, count) for key, count in answers.items())
    return Tally(sorted(terms), sorted(categories), spelled)


def build_table(vocabulary: Vocabulary, ontology: Ontology, tallies: list[Tally]) -> ConceptTable:
    """The table does not depend on how the questions were sharded."""
    uses = {use for part in tallies for use in part.terms}
    uses |= {(c, Term("attribute", w)) for w, found in ontology.categories.items() for c in found}
    uses |= {(c, Term("attribute", w)) for c, words in POSITIONS.items() for w in words}
    terms = {term for _, term in uses} | _known_terms(vocabulary, ontology)
    ordered = [*RESERVED, *sorted(terms - set(RESERVED))]
    named = {c for c, _ in uses} | {c for part in tallies for c in part.categories}
    categories = [*FIXED_CATEGORIES, *sorted(named - {"", *FIXED_CATEGORIES})]

    labels = LabelIndex(vocabulary, ontology)
    names = {term.word: index for index, term in enumerate(ordered) if term.kind == "name"}
    concepts = [
        Concept(
            term,
            categories.index(_category(term, ontology, categories)),
            labels.columns(term),
            labels.kin(term),
            tuple(
                names[word] for word in ontology.hypernyms.get(term.word, ()) if term.kind == "name"
            ),
        )
        for term in ordered
    ]

    counts: dict[Term, Counter[str]] = defaultdict(Counter)
    totals: Counter[str] = Counter()
    for term, spelling, count in sorted(answer for part in tallies for answer in part.answers):
        counts[term][spelling] += count
        totals[spelling] += count
    shares = [_spelling_shares(concept, counts[concept.term], vocabulary) for concept in concepts]
    spellings = {text: i for i, text in enumerate(sorted({t for found in shares for t in found}))}
    return ConceptTable(
        vocabulary=vocabulary.digest,
        labels=vocabulary.classes.names + vocabulary.attributes.names,
        relations=vocabulary.relations.names,
        categories=tuple(categories),
        members=tuple(_members(name, categories, concepts, uses) for name in categories),
        concepts=tuple(concepts),
        spellings=tuple(spellings),
        answers=tuple(
            Answer(concept, spellings[text], share)
            for concept, found in enumerate(shares)
            for text, share in sorted(found.items())
        ),
        commonest_answer=max(totals, key=totals.__getitem__, default="no"),
    )


def _known_terms(vocabulary: Vocabulary, ontology: Ontology) -> set[Term]:
    hypernyms = {hypernym for found in ontology.hypernyms.values() for hypernym in found}
    classes = [name_lemma(name) for name in vocabulary.classes.names if name not in (NULL, UNKNOWN)]
    terms = {Term("name", word) for word in (*classes, *hypernyms)}
    terms |= {Term("attribute", word) for word in (*vocabulary.attributes.names, *COMPARATIVES)}
    terms |= {Term("relation", word) for word in (*vocabulary.relations.names, *RELATION_ANSWERS)}
    return {term for term in terms if term.word not in (NULL, UNKNOWN)}


def _category(term: Term, ontology: Ontology, categories: list[str]) -> str:
    if term.kind == "relation":
        return RELATION_CATEGORIES[ontology.relation_types.get(term.word, "both")]
    if term.kind != "attribute":
        return NAME
    if term.word in COMPARATIVES and COMPARATIVES[term.word].category in categories:
        return COMPARATIVES[term.word].category
    return next(iter(ontology.categories.get(term.word, ())), OTHER)


def _members(
    category: str, categories: list[str], concepts: list[Concept], uses: set[tuple[str, Term]]
) -> tuple[int, ...]:
    """A category with no members of its own is answered with any attribute."""
    if category not in (NAME, ANY_RELATION, OTHER):
        position = categories.index(category)
        own = [
            index
            for index, concept in enumerate(concepts)
            if (category, concept.term) in uses
            or (concept.category == position and concept.term.word not in COMPARATIVES)
        ]
        if own:
            return tuple(own)
    kind = {NAME: "name", ANY_RELATION: "relation"}.get(category, "attribute")
    return tuple(index for index, concept in enumerate(concepts) if concept.term.kind == kind)


def _spelling_shares(
    concept: Concept, answered: Counter[str], vocabulary: Vocabulary
) -> dict[str, float]:
    """Training answers decide. The graphs' spellings, plurals among them, count as one more."""
    term, word = concept.term, concept.term.word
    forms = vocabulary.classes.surface_forms.get(word, {}) if term.kind == "name" else {}
    plain = {
        form: count
        for form, count in forms.items()
        if form.count(" ") == word.count(" ") and form.replace(" ", "").isalpha()
    }
    plain = plain or {plain_spelling(term): 1}
    if term.kind == "name" and len(concept.columns) > 1:  # as `shelf` and `shelves`, both labels
        labels = (*vocabulary.classes.names, *vocabulary.attributes.names)
        own = (labels[column] for column in concept.columns)
        plain = {label: 1 for label in own if name_lemma(label) == word} | plain
    return {
        text: (answered[text] + plain.get(text, 0) / sum(plain.values())) / (answered.total() + 1)
        for text in {*answered, *plain}
    }
