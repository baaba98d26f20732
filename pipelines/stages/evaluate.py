"""Answers the held-out questions from parsed programs, and scores them beside two controls."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import batched, islice
from pathlib import Path

from scenemill.io.files import replacing, write_json
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.run.folder import GOLD_PREDICTIONS, METRICS, PREDICTIONS
from scenemill.pipelines.stages.context import StageContext
from scenemill.progress import progress_bar
from scenemill.schema.program import Program, describe
from scenemill.schema.question import ProgramQuestion, Question
from scenemill.sources.gqa.answer_key import AnswerKey, to_scored
from scenemill.sources.gqa.predictions import write_predictions
from scenemill.store import tables
from scenemill.store.dataset import Figures
from scenemill.store.records import read_records, read_table
from scenemill.store.shards import ShardWriter
from scenemill.train.evaluate.marks import Marks, percent
from scenemill.train.evaluate.metrics import score

EXAMPLES = 6
_BATCH = 8192


def run(context: StageContext) -> Figures:
    """Leaves a prediction for every question, the official metrics, and a few examples."""
    split = context.recipe.scored_split
    assert split is not None
    table = tables.questions(split)
    key = AnswerKey.of(map(to_scored, context.inputs["ingest"].records(table, Question)), split)
    programs = context.inputs["programs"]
    paths = programs.paths(table)
    images = {image for path in paths for image in read_table(path, ["image_id"])[0].to_pylist()}
    models = TrainedRun(context.folder, context.recipe, context.inputs)
    models.refuse_trained_images(images)
    others = _other_images(sorted(image for image in images if image in models.store))
    writer = ShardWriter(context.folder, split)
    predictions: dict[str, str] = {}
    from_gold: dict[str, str] = {}
    hits: dict[str, list[bool]] = defaultdict(list)
    with progress_bar("evaluate", programs.rows(table)) as show:
        for questions in batched(programs.records(table, ProgramQuestion), _BATCH):
            parsed = models.parse([question.text for question in questions])
            writer.rejects += models.guesses(questions, parsed, split)
            answers, controls = _answer(models, questions, parsed, others)
            predictions |= {q.question_id: a for q, a in zip(questions, answers, strict=True)}
            rows = zip(questions, parsed, strict=True)
            hits["exact_match"] += [q.program == own for q, own in rows if q.balanced and q.program]
            for name, answered in controls.items():
                hits[name] += [answer == q.answer for q, answer in answered]
            from_gold |= {q.question_id: answer for q, answer in controls["from_gold_programs"]}
            show(len(predictions))
    writer.count("questions", len(predictions))
    writer.finish()
    metrics = score(Marks(key, predictions, split))
    metrics.guessed = len(writer.rejects)
    for name, given in {PREDICTIONS: predictions, GOLD_PREDICTIONS: from_gold}.items():
        if given:
            with replacing(context.folder / name) as path:
                write_predictions(path, sorted(given.items()))
    write_json(context.folder / METRICS, metrics)
    write_json(context.folder / tables.EXAMPLES, _examples(models, paths, predictions))
    figures = {"accuracy": metrics.accuracy} | {k: percent(v) for k, v in hits.items()}
    counts: Figures = {split: len(predictions), "guessed": metrics.guessed}
    return counts | {k: v for k, v in figures.items() if v is not None}


def _other_images(images: list[str]) -> dict[str, str]:
    """A seeded pairing in which no image keeps its own scene."""
    random.Random(0).shuffle(images)
    return dict(zip(images, images[1:] + images[:1], strict=True)) if len(images) > 1 else {}


def _answer(
    models: TrainedRun,
    questions: Sequence[ProgramQuestion],
    parsed: list[Program],
    others: Mapping[str, str],
) -> tuple[list[str], dict[str, list[tuple[ProgramQuestion, str]]]]:
    """The answers, and the controls that show what the parser costs and what the image adds."""
    rows = list(zip(questions, parsed, strict=True))
    balanced = [(q, program) for q, program in rows if q.balanced]
    controls = {
        "from_gold_programs": [(q, q.program, q.image_id) for q, _ in balanced if q.program]
    }
    if others:
        swapped = [(q, program, others.get(q.image_id, q.image_id)) for q, program in balanced]
        controls["from_another_image"] = swapped
    asked = [(q, program, q.image_id) for q, program in rows]
    asked += [row for control in controls.values() for row in control]
    # In one call, a gold program that the parser also gave is run once.
    found = iter(models.execute([row[1] for row in asked], [row[2] for row in asked]))
    answers = list(islice(found, len(rows)))
    return answers, {
        name: [(q, next(found)) for q, _, _ in control] for name, control in controls.items()
    }


def _examples(
    models: TrainedRun, shards: list[Path], predictions: Mapping[str, str]
) -> list[dict[str, str]]:
    """Drawn at random from one shard, so that they show wrong answers as often as there are any."""
    for path in shards:
        questions = read_records(path, ProgramQuestion)
        parsed = models.parse([question.text for question in questions])
        if rows := [row for row in zip(questions, parsed, strict=True) if row[1]]:
            return [
                {
                    "question": q.text,
                    "program": describe(program),
                    "prediction": predictions[q.question_id],
                    "answer": q.answer,
                }
                for q, program in random.Random(0).sample(rows, min(EXAMPLES, len(rows)))
            ]
    return []
