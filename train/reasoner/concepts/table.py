"""The concepts, categories and answers that a reasoner knows, and which of them a step names."""

from itertools import chain
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from scenemill.featurize.vocabulary.lemmas import attribute_lemma, name_lemma, relation_lemma
from scenemill.schema.program import NAME, POSITIONS, SIGNATURES, Operation, Program, Step
from scenemill.schema.spellings import RELATION_ANSWERS
from scenemill.schema.vocabulary import RelationType

ConceptKind = Literal["reserved", "name", "attribute", "relation"]


class Term(NamedTuple):
    """A lemma in one of its senses: the name `orange` is not the attribute `orange`."""

    kind: ConceptKind
    word: str


COMMON_CATEGORIES = ("color", "material", "shape")
OTHER = "<other>"
"""The category of attributes that have no known one."""
RELATION_CATEGORIES = {kind: f"<{kind}>" for kind in get_args(RelationType)}
ANY_RELATION = RELATION_CATEGORIES["both"]
FIXED_CATEGORIES = (NAME, OTHER, *COMMON_CATEGORIES, *POSITIONS, *RELATION_CATEGORIES.values())

NONE, UNKNOWN, NO, YES, FIRST_COMMON = range(5)
"""Every table's first concepts."""
RESERVED = tuple(
    Term("reserved", word) for word in ("<none>", "<unknown>", "no", "yes", *COMMON_CATEGORIES)
)

_RELATIONAL = (Operation.RELATE_S, Operation.RELATE_O, Operation.QUERY_REL, Operation.VERIFY_REL)
_ANSWERED_RELATIONS = {answer: relation for relation, answer in RELATION_ANSWERS.items()}


class Concept(Struct, frozen=True):
    """A term, with its category and the columns of a symbolic scene that stand for it."""

    term: Term
    category: int
    columns: tuple[int, ...] = ()  # the labels that say it
    kin: tuple[tuple[int, float], ...] = ()  # other labels that speak for it, and how much
    hypernyms: tuple[int, ...] = ()  # concepts


class Answer(Struct, frozen=True):
    """One spelling of a concept, and the share of the concept's uses that it has."""

    concept: int
    spelling: int
    share: float


class ConceptTable(Struct, frozen=True):
    """What the integers of encoded programs and answers stand for."""

    vocabulary: str  # its digest
    labels: tuple[str, ...]  # the columns of a symbolic scene
    relations: tuple[str, ...]  # what the edges of a gold scene are
    categories: tuple[str, ...]
    members: tuple[tuple[int, ...], ...]  # by category: the concepts that answer a query of it
    concepts: tuple[Concept, ...]
    spellings: tuple[str, ...]
    answers: tuple[Answer, ...]
    commonest_answer: str

    def __post_init__(self) -> None:
        """msgspec reports the error as a fault of the file that it decodes."""
        if self.categories[: len(FIXED_CATEGORIES)] != FIXED_CATEGORIES:
            raise ValueError(f"the first categories must be {', '.join(FIXED_CATEGORIES)}")
        concepts, answers = self.concepts, self.answers
        hypernyms = (concept.hypernyms for concept in concepts)
        positions = {
            "categories": [concept.category for concept in concepts],
            "labels": [at for one in concepts for at in (*one.columns, *dict(one.kin))],
            "concepts": [*chain(*self.members, *hypernyms), *(one.concept for one in answers)],
            "spellings": [answer.spelling for answer in answers],
        }
        for field, used in positions.items():
            if used and not 0 <= min(used) <= max(used) < len(getattr(self, field)):
                raise ValueError(f"a position lies outside `{field}`")


def step_terms(step: Step) -> tuple[Term, ...]:
    """The step's concept, or its two options."""
    return tuple(_term(_kind(step), word) for word in sorted(step.concepts))


def option_terms(program: Program) -> tuple[Term, ...]:
    """The two terms that the answer is held to, or none."""
    root = program[0]
    if root.operation is Operation.CHOOSE:
        return tuple(Term("name", _selected_name(program, position)) for position in root.inputs)
    return step_terms(root) if len(root.concepts) == 2 else ()


def answer_term(root: Step, answer: str) -> Term:
    """The term that `answer` spells, as an answer to a program whose last step is `root`."""
    if SIGNATURES[root.operation].output == "truth" or root.operation is Operation.COMMON:
        return Term("reserved", answer)
    if root.operation is Operation.CHOOSE or _kind(root) == "name":
        return Term("name", name_lemma(answer))
    if root.operation is Operation.QUERY_REL:
        answer = _ANSWERED_RELATIONS.get(answer, answer)
    return _term(_kind(root), answer)


def can_answer(program: Program, answer: str) -> bool:
    """Whether the program allows the answer at all; a choice allows only its options."""
    root = program[0]
    if SIGNATURES[root.operation].output == "truth":
        return answer in ("yes", "no")
    if root.operation is Operation.COMMON:
        return answer in COMMON_CATEGORIES
    options = option_terms(program)
    return not options or answer_term(root, answer) in options


def plain_spelling(term: Term) -> str:
    """How a term is answered when no data says otherwise."""
    return RELATION_ANSWERS.get(term.word, term.word) if term.kind == "relation" else term.word


def head_word(word: str) -> str:
    """`table` of `coffee table`, and `blue` of `light blue`."""
    return word.rpartition(" ")[2]


def _kind(step: Step) -> ConceptKind:
    if step.operation in _RELATIONAL:
        return "relation"
    return "name" if step.operation is Operation.SELECT or step.attribute == NAME else "attribute"


def _term(kind: ConceptKind, word: str) -> Term:
    if kind == "name":  # programs hold names as lemmas already
        return Term(kind, word)
    return Term(kind, relation_lemma(word) if kind == "relation" else attribute_lemma(word))


def _selected_name(program: Program, position: int) -> str:
    step = program[position]
    return _selected_name(program, step.inputs[0]) if step.inputs else "".join(step.concepts)
