"""Takes filters and relates out of a program in GQA's spelling, which other models can read."""

import math
from collections.abc import Collection, Mapping, Sequence

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.parse.gqa import convert
from scenemill.schema.program import Operation, Program, ProgramError, to_tree
from scenemill.schema.question import GqaStep
from scenemill.sources.gqa.steps import parse_step, without_ids

REMOVABLE = (Operation.FILTER, Operation.RELATE_S, Operation.RELATE_O, Operation.RELATE_AE)

Semantic = tuple[GqaStep, ...]


def gold_program(semantic: Semantic) -> Program:
    """Our program for GQA's; empty if there is none, or none that can be read."""
    try:
        return convert(semantic, name_lemma)
    except ProgramError:
        return ()


def removable_steps(semantic: Semantic, program: Program) -> dict[int, int]:
    """For each of GQA's filters and relates, its position in `program`, the converted form."""
    trees = {
        to_tree(program, position): position
        for position, step in enumerate(program)
        if step.operation in REMOVABLE
    }
    # Conversion reorders steps, so each is known again by the tree that it heads.
    return {
        index: trees[to_tree(_ending_at(semantic, index), 1)]
        for index, step in enumerate(semantic)
        if parse_step(step.operation, step.argument).verb in ("filter", "relate")
    }


def vanishing_points(semantic: Semantic, logits: Mapping[int, float]) -> list[float]:
    """For each removable step, the threshold above which it is gone, alone or with its branch.

    `logits` are those of the removable steps, by their index in `semantic`.
    """
    unused = [-math.inf] * (len(semantic) - 1) + [math.inf]  # above which no later step needs it
    for index, step in reversed(list(enumerate(semantic))):
        needs_inputs = unused[index]
        if parse_step(step.operation, step.argument).verb == "relate":
            needs_inputs = min(needs_inputs, logits[index])
        for earlier in step.dependencies:
            unused[earlier] = max(unused[earlier], needs_inputs)
    return [min(logit, unused[index]) for index, logit in logits.items()]


def shorten(semantic: Semantic, removed: Collection[int]) -> Semantic:
    """A filter leaves its input. A relate leaves the objects that it names, and not its branch."""
    steps: list[GqaStep] = []
    places: list[int] = []
    for index, step in enumerate(semantic):
        inputs = tuple(places[earlier] for earlier in step.dependencies)
        if index not in removed:
            steps.append(GqaStep(step.operation, step.argument, inputs))
        elif (spelling := parse_step(step.operation, step.argument)).verb == "relate":
            ids = step.argument.removeprefix(without_ids(step.operation, step.argument))
            steps.append(GqaStep("select", f"{spelling.name or 'this'} {ids}".strip(), ()))
        else:
            places.append(inputs[0])
            continue
        places.append(len(steps) - 1)
    return _without_unused(steps)


def _ending_at(semantic: Semantic, index: int) -> Program:
    return convert(_without_unused([*semantic, GqaStep("exist", "?", (index,))]), name_lemma)


def _without_unused(steps: Sequence[GqaStep]) -> Semantic:
    used = {len(steps) - 1}
    for index in reversed(range(len(steps))):
        if index in used:
            used.update(steps[index].dependencies)
    places = {index: place for place, index in enumerate(sorted(used))}
    return tuple(
        GqaStep(step.operation, step.argument, tuple(places[i] for i in step.dependencies))
        for index, step in enumerate(steps)
        if index in used
    )
