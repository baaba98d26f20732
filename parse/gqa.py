"""GQA's programs turned into ours, without the spellings that give an answer away."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from scenemill.schema.program import (
    NAME,
    POSITIONS,
    SCENE,
    Node,
    Operation,
    Program,
    ProgramError,
    linearize,
)
from scenemill.schema.question import GqaStep
from scenemill.schema.spellings import ASKED_AS
from scenemill.sources.gqa.steps import parse_step, without_ids

Lemma = Callable[[str], str]
_Steps = tuple[tuple[str, str, tuple[int, ...]], ...]

_NOT_NOUNS = frozenset({SCENE, "he", "she", "they"})
_WHOLE_IMAGE = (Node(Operation.SELECT, concepts=(SCENE,)),)
_RELATE = {"s": Operation.RELATE_S, "o": Operation.RELATE_O, "": Operation.RELATE_AE}
_BARE = {
    "exist": Operation.EXIST,
    "and": Operation.INTERSECT,
    "or": Operation.UNION,
    "common": Operation.COMMON,
}


class _Part(NamedTuple):
    """A node that lacks its inputs. The object that the step names goes before or after them."""

    head: Node
    before: tuple[Node, ...] = ()
    after: tuple[Node, ...] = ()


def convert(semantic: Sequence[GqaStep], lemma: Lemma) -> Program:
    """Our program for GQA's. `lemma` maps the name of an object to its lemma.

    Results are cached, so pass the same function each time. Raises ProgramError.
    """
    return _convert(_without_ids(semantic), lemma)


def written_tree(semantic: Sequence[GqaStep], lemma: Lemma) -> Node:
    """As `convert`, but with options and sides in GQA's order, which only a scorer may see."""
    convert(semantic, lemma)  # refuses a badly typed one
    return _tree(_without_ids(semantic), lemma)


def _without_ids(semantic: Sequence[GqaStep]) -> _Steps:
    return tuple(
        [(s.operation, without_ids(s.operation, s.argument), s.dependencies) for s in semantic]
    )


@lru_cache(maxsize=1 << 16)
def _convert(steps: _Steps, lemma: Lemma) -> Program:
    tree = _tree(steps, lemma)
    try:
        return linearize(tree)
    except ProgramError as error:
        raise ProgramError("badly typed program", str(error)) from None


def _tree(steps: _Steps, lemma: Lemma) -> Node:
    if not steps:
        raise ProgramError("no program")
    nodes: list[Node] = []
    unused = set(range(len(steps) - 1))
    for position, (operation, argument, dependencies) in enumerate(steps):
        inputs: tuple[Node, ...] = ()
        for index in dependencies:
            if not 0 <= index < position:
                detail = f"step {position} depends on {index}"
                raise ProgramError("dependency on no earlier step", detail)
            unused.discard(index)
            inputs += (nodes[index],)
        head, before, after = _part(operation, argument, len(inputs), inputs == _WHOLE_IMAGE, lemma)
        nodes.append(Node._make((*head[:-1], before + inputs + after)))
    if unused:
        raise ProgramError("unused step", f"nothing depends on step {min(unused)}")
    return nodes[-1]


@lru_cache(maxsize=1 << 16)
def _part(operation: str, argument: str, inputs: int, of_image: bool, lemma: Lemma) -> _Part:
    step = parse_step(operation, argument)
    verb, category, concepts = step.verb, step.category, step.concepts
    match verb:
        case "select":
            return _Part(_select(step.name, lemma))
        case "filter" | "verify":
            # GQA takes this category from the image, so it tells what is there.
            kept = ASKED_AS.get(category, category) if category in POSITIONS or of_image else ""
            return _Part(Node(Operation(verb), kept, concepts, step.negated))
        case "relate":
            head = Node(_RELATE[step.role], category, concepts)
            return _Part(head, before=(_select(step.name, lemma),))
        case "verify rel" | "choose rel":
            kind = Operation.VERIFY_REL if verb == "verify rel" else Operation.QUERY_REL
            head, named = Node(kind, concepts=concepts), (_select(step.name, lemma),)
            return _Part(head, before=named) if step.role == "s" else _Part(head, after=named)
        case "query" | "choose":
            options = tuple(map(lemma, concepts)) if category == NAME else concepts
            return _Part(Node(Operation.QUERY, ASKED_AS.get(category, category), options))
        case "compare":
            return _Part(Node(Operation.CHOOSE, concepts=concepts))
        case "same" | "different":
            kind = Operation.SAME if inputs == 1 else Operation.QUERY_AE
            return _Part(Node(kind, category, negated=verb == "different"))
        case _:
            return _Part(Node(_BARE[verb]))


def _select(name: str, lemma: Lemma) -> Node:
    if not name:
        return Node(Operation.SELECT)
    return Node(Operation.SELECT, concepts=(name if name in _NOT_NOUNS else lemma(name),))
