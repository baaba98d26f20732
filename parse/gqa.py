"""GQA's programs turned into ours, without the spellings that give an answer away."""

from collections.abc import Callable, Sequence
from functools import lru_cache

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
from scenemill.sources.gqa_steps import StepSpelling, parse_step, without_ids

Lemma = Callable[[str], str]

_NOT_NOUNS = frozenset({SCENE, "he", "she", "they"})
_WHOLE_IMAGE = (Node(Operation.SELECT, concepts=(SCENE,)),)
_BARE = {
    "exist": Operation.EXIST,
    "and": Operation.INTERSECT,
    "or": Operation.UNION,
    "common": Operation.COMMON,
}


def convert(semantic: Sequence[GqaStep], lemma: Lemma) -> Program:
    """Our program for GQA's. `lemma` maps the name of an object to its lemma.

    Results are cached, so pass the same function each time. Raises ProgramError.
    """
    steps = [
        (step.operation, without_ids(step.operation, step.argument), step.dependencies)
        for step in semantic
    ]
    return _convert(tuple(steps), lemma)


@lru_cache(maxsize=1 << 16)
def _convert(steps: tuple[tuple[str, str, tuple[int, ...]], ...], lemma: Lemma) -> Program:
    if not steps:
        raise ProgramError("no program")
    nodes: list[Node] = []
    unused = set(range(len(steps) - 1))
    for operation, argument, dependencies in steps:
        if not all(0 <= index < len(nodes) for index in dependencies):
            detail = f"step {len(nodes)} depends on {list(dependencies)}"
            raise ProgramError("dependency on no earlier step", detail)
        unused.difference_update(dependencies)
        inputs = tuple([nodes[index] for index in dependencies])
        nodes.append(_node(parse_step(operation, argument), inputs, lemma))
    if unused:
        raise ProgramError("unused step", f"nothing depends on step {min(unused)}")
    try:
        return linearize(nodes[-1])
    except ProgramError as error:
        raise ProgramError("badly typed program", str(error)) from None


def _node(step: StepSpelling, inputs: tuple[Node, ...], lemma: Lemma) -> Node:
    verb, category, concepts = step.verb, step.category, step.concepts
    match verb:
        case "select":
            return _select(step.name, lemma)._replace(inputs=inputs)
        case "filter" | "verify":
            # GQA takes this category from the image, so it tells what is there.
            attribute = category if category in POSITIONS or inputs == _WHOLE_IMAGE else ""
            return Node(Operation(verb), attribute, concepts, step.negated, inputs)
        case "relate":
            inputs = (_select(step.name, lemma), *inputs)
            if category:
                return Node(Operation.RELATE_AE, category, inputs=inputs)
            operation = Operation.RELATE_S if step.role == "s" else Operation.RELATE_O
            return Node(operation, concepts=concepts, inputs=inputs)
        case "verify rel" | "choose rel":
            named = _select(step.name, lemma)
            inputs = (named, *inputs) if step.role == "s" else (*inputs, named)
            operation = Operation.VERIFY_REL if verb == "verify rel" else Operation.QUERY_REL
            return Node(operation, concepts=concepts, inputs=inputs)
        case "query" | "choose":
            options = tuple(map(lemma, concepts)) if category == NAME else concepts
            return Node(Operation.QUERY, category, options, inputs=inputs)
        case "compare":
            return Node(Operation.CHOOSE, concepts=concepts, inputs=inputs)
        case "same" | "different":
            operation = Operation.SAME if len(inputs) == 1 else Operation.QUERY_AE
            return Node(operation, category, negated=verb == "different", inputs=inputs)
        case _:
            return Node(_BARE[verb], inputs=inputs)


def _select(name: str, lemma: Lemma) -> Node:
    if not name:
        return Node(Operation.SELECT)
    return Node(Operation.SELECT, concepts=(name if name in _NOT_NOUNS else lemma(name),))
