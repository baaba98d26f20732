"""Splits a run's errors by cause, by swapping in gold programs and then gold scenes."""

from collections import Counter
from collections.abc import Sequence
from itertools import batched, islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from scenemill.featurize.annotations import Annotations
from scenemill.featurize.gold import gold_scene
from scenemill.io.files import read_json
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.schema.graph import SceneGraph
from scenemill.schema.program import Program
from scenemill.schema.question import Question, Split
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import Ontology
from scenemill.store import tables
from scenemill.train.evaluate.shortening import gold_program
from scenemill.train.fol import perfect

MEANINGS = {
    "parser": "The gold program mends the answer.",
    "perception": "Wrong from the gold program, and right with the gold scene too.",
    "reasoning": "Wrong from both, though exact logic on the gold graph is right.",
    "perception or reasoning": "Wrong from the gold program. No gold scene can be swapped in.",
    "unexplained": "Wrong even by exact logic on the gold program and the gold graph.",
}
"""A wrong answer counts under the first swap that mends it."""

_BATCH = 256


class Causes(NamedTuple):
    """`accuracies`, in percent, are of each swap over all the questions, right ones included."""

    split: Split
    questions: int
    errors: dict[str, int]
    accuracies: dict[str, float]


def split_errors(run: TrainedRun, split: Split, questions: Sequence[Question]) -> Causes | None:
    """Of the questions with a gold program and a scene, and with a graph if any has one."""
    questions = [
        q for q in questions if q.answer and q.image_id in run.store and gold_program(q.semantic)
    ]
    graphs = _graphs(run, {question.image_id for question in questions})
    questions = [question for question in questions if question.image_id in graphs or not graphs]
    if not questions:
        return None
    questions.sort(key=attrgetter("image_id"))  # so that a batch embeds a gold scene once
    programs = [gold_program(question.semantic) for question in questions]
    images = [question.image_id for question in questions]
    run.refuse_trained_images(images)
    swaps = [
        ("", "the whole pipeline", run.answer(questions, split).answers),
        ("parser", "with gold programs", run.execute(programs, images)),
    ]
    kind = run.store.layout.kind
    scenes = _gold_scenes(run, set(images)) if graphs and kind == "symbolic" else {}
    if swappable := scenes.keys() >= set(images):
        traces = run.answerer.trace(programs, [scenes[image_id] for image_id in images])
        swaps.append(("perception", "and gold scenes", [trace.answer for trace in traces]))
    cause = "reasoning" if swappable or kind == "gold" else "perception or reasoning"
    if graphs:
        swaps.append(
            (cause, "exact logic on gold graphs", _exact(run, questions, programs, graphs))
        )
    causes, titles, answers = zip(*swaps, strict=True)
    right = np.array(answers, object) == np.array([q.answer for q in questions], object)
    rest = "unexplained" if graphs else cause
    accuracies = dict(zip(titles, (100 * right.mean(1)).tolist(), strict=True))
    return Causes(split, len(questions), attribute_errors(right, [*causes[1:], rest]), accuracies)


def attribute_errors(right: np.ndarray, causes: list[str]) -> dict[str, int]:
    """`right` is (1 + swaps, questions), the run's own row first. The last cause takes the rest."""
    mended = np.vstack([right[1:], np.ones_like(right[0])])[:, ~right[0]]
    counts = Counter(mended.argmax(0).tolist())
    return {cause: counts[index] for index, cause in enumerate(causes)}


def _graphs(run: TrainedRun, images: set[str]) -> dict[str, SceneGraph]:
    graphs = run.output("ingest").records(tables.graphs("gqa", held_out=True), SceneGraph)
    wanted = (graph for graph in graphs if graph.image_id in images)
    return {graph.image_id: graph for graph in islice(wanted, len(images))}


def _gold_scenes(run: TrainedRun, images: set[str]) -> dict[str, Scene]:
    """As a faultless detector would give them: a box's attributes share a probability of 1."""
    assert run.vocabulary is not None
    annotations = Annotations(run.output("ingest"), run.vocabulary, "gqa")
    every = (
        found for shard in annotations.shards for found in annotations.read(shard, held_out=True)
    )
    wanted = (found for found in every if found.image.image_id in images)
    scenes = {}
    for found in islice(wanted, len(images)):  # the questions come from the first shards
        scene = gold_scene(found, run.vocabulary)
        attributes = scene.vectors[:, len(run.vocabulary.classes) :]
        attributes /= attributes.sum(1, keepdims=True).clip(min=1)
        scenes[scene.image_id] = scene
    return scenes


def _exact(
    run: TrainedRun,
    questions: Sequence[Question],
    programs: list[Program],
    graphs: dict[str, SceneGraph],
) -> list[str]:
    ontology = read_json(run.output("vocabulary").folder / tables.ONTOLOGY, Ontology)
    pairs = zip(questions, programs, strict=True)
    problems = (perfect.Problem(q.text, program, graphs[q.image_id]) for q, program in pairs)
    return [a for batch in batched(problems, _BATCH) for a in perfect.answer(batch, ontology)]
