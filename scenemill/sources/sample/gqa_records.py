"""A world and its questions as GQA writes them."""

from typing import Any

from scenemill.sources.sample.questions.draft import Draft
from scenemill.sources.sample.questions.phrases import Step
from scenemill.sources.sample.world import Thing, World

Record = dict[str, Any]


def scene_graph(world: World) -> Record:
    """The image's entry in a scene graph file."""
    objects: dict[str, Record] = {}
    for entity in world.entities:
        x, y, w, h = entity.box
        objects[str(entity.object_id)] = {
            "name": entity.name,
            "h": h,
            "relations": [],
            "w": w,
            "attributes": entity.attributes,
            "y": y,
            "x": x,
        }
    for subject, name, other in world.edges:
        edge = {"object": str(other.object_id), "name": name}
        objects[str(subject.object_id)]["relations"].append(edge)
    setting = {key: value for key, value in world.setting.items() if key != "place"}
    return {"width": world.width, "objects": objects, **setting, "height": world.height}


def questions(world: World, drafts: list[Draft]) -> dict[str, Record]:
    """The image's entries in a question file, by id. Half of the ids begin with zero."""
    ids = [f"{(world.index + n) % 20:02}{world.index:06}{n:02}" for n in range(len(drafts))]
    by_id = dict(zip(ids, drafts, strict=True))
    records = {
        question_id: {"isBalanced": True, "question": draft.text, "imageId": world.image_id}
        for question_id, draft in by_id.items()
    }
    if world.split != "test":
        for question_id, record in records.items():
            record.update(_labels(question_id, by_id))
    return records


def _labels(question_id: str, drafts: dict[str, Draft]) -> Record:
    """All that a test question lacks."""
    draft = drafts[question_id]
    structural, semantic_type, detailed = draft.types.split()
    steps: list[Step] = []
    semantic: list[Record] = []
    _flatten(draft.program, steps, semantic)
    things = [thing for step in steps for thing in step.things]
    full_answer = _full_answer(draft)
    settles_fact = draft.fact and structural != "verify"
    return {
        "semantic": semantic,
        "entailed": [
            other_id
            for other_id, other in drafts.items()
            if settles_fact and other.fact == draft.fact and other_id != question_id
        ],
        "equivalent": [question_id],
        "groups": {
            "global": draft.topic or None,
            "local": f"{detailed}-{'_'.join([thing.name for thing in things]) or 'scene'}",
        },
        "answer": draft.answer,
        "semanticStr": "->".join([_spell(step) for step in semantic]),
        "annotations": {
            "answer": _pointers(draft.answer, things),
            "question": _pointers(draft.text, things),
            "fullAnswer": _pointers(full_answer, things),
        },
        "types": {"detailed": detailed, "semantic": semantic_type, "structural": structural},
        "fullAnswer": full_answer,
    }


def _flatten(step: Step, steps: list[Step], semantic: list[Record]) -> int:
    """Lists a step after its inputs, and only once. Returns its position."""
    for position, listed in enumerate(steps):
        if listed is step:
            return position
    dependencies = [_flatten(source, steps, semantic) for source in step.inputs]
    # GQA leaves a space after the ids of a second selection.
    argument = step.argument + (" " if steps and step.operation == "select" else "")
    steps.append(step)
    semantic.append(
        {"operation": step.operation, "dependencies": dependencies, "argument": argument}
    )
    return len(steps) - 1


def _spell(step: Record) -> str:
    dependencies = f" {step['dependencies']}" if step["dependencies"] else ""
    return f"{step['operation']}: {step['argument']}{dependencies}"


def _full_answer(draft: Draft) -> str:
    if draft.answer in ("yes", "no"):
        return f"{draft.answer.title()}, that is {'' if draft.answer == 'yes' else 'not '}so here."
    return f"In this picture the answer is {draft.answer}."


def _pointers(sentence: str, things: list[Thing]) -> dict[str, str]:
    """The position of each word that names one of the things, to that thing's id."""
    ids = {word: thing.object_id for thing in things for word in thing.kind}
    words = sentence.rstrip("?.").replace(",", "").split()
    return {str(position): str(ids[word]) for position, word in enumerate(words) if word in ids}
