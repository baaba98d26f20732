"""Grounding: the share of a model's attention that falls on the objects that a question names."""

from pathlib import Path

import numpy as np

from scenemill.schema.errors import InputError
from scenemill.schema.graph import Box
from scenemill.sources.gqa import GRAPHS
from scenemill.sources.gqa.answer_key import AnswerKey
from scenemill.sources.gqa.attentions import Attention, read_attentions, read_named_objects

Regions = dict[str, Box]


def grounding(
    key: AnswerKey, questions: Path, attentions: Path, graphs: Path, objects: bool
) -> float:
    """In percent. An object counts once for each mention, so the score can pass 100."""
    waiting = _named_regions(key, questions, graphs)
    scores: dict[str, float] = {}
    for attention in read_attentions(attentions, objects):
        if attention.question_id in scores:
            raise InputError(f"{attentions}: question {attention.question_id} occurs twice")
        if attention.question_id in waiting:
            scores[attention.question_id] = _overlap(attention, waiting.pop(attention.question_id))
    if waiting:
        raise InputError(f"{attentions}: question {next(iter(waiting))} has no attention")
    return 100 * sum(scores.values()) / len(scores)


def _named_regions(key: AnswerKey, questions: Path, graphs: Path) -> dict[str, tuple[Box, ...]]:
    images = {question.question_id: question.image_id for question in key.balanced}
    regions = _read_regions(graphs, set(images.values()))
    named = {}
    for question_id, object_ids in read_named_objects(questions):
        if (image_id := images.get(question_id)) is None:
            continue
        if object_ids is None:
            raise InputError(f"{questions}: question {question_id} has no annotations to ground")
        if image_id not in regions:
            raise InputError(f"{graphs}: no graph of image {image_id}, for question {question_id}")
        if missing := set(object_ids) - regions[image_id].keys():
            cause = f"has no object {min(missing)}, which question {question_id} names"
            raise InputError(f"{graphs}: image {image_id} {cause}")
        named[question_id] = tuple([regions[image_id][item] for item in object_ids])
    return named


def _read_regions(graphs: Path, images: set[str]) -> dict[str, Regions]:
    """The boxes as they are in the file: ingest would clip and merge them."""
    regions = {}
    for graph in GRAPHS.read_strictly(graphs):
        if graph.image_id not in images:
            continue
        if min(width := graph.width, height := graph.height) <= 0:
            raise InputError(f"{graphs}: image {graph.image_id} has no size")
        regions[graph.image_id] = {
            object_id: (o.x / width, o.y / height, (o.x + o.w) / width, (o.y + o.h) / height)
            for object_id, o in graph.objects.items()
        }
    return regions


def _overlap(attention: Attention, boxes: tuple[Box, ...]) -> float:
    cells, named = attention.regions, np.array(boxes).reshape(-1, 1, 4)
    sides = np.minimum(cells[:, 2:], named[..., 2:]) - np.maximum(cells[:, :2], named[..., :2])
    covered = sides.clip(min=0).prod(-1) / (cells[:, 2:] - cells[:, :2]).prod(-1)
    return float((covered * attention.weights).sum())
