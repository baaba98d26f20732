"""Answers the held-out questions from parsed programs, and scores them beside two controls."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scenemill.featurize.detector.folder import trained_images
from scenemill.parse.seq2graph.parser import Parser
from scenemill.parse.seq2graph.words import check_question
from scenemill.pipelines.graph import scored_split
from scenemill.pipelines.job import Job
from scenemill.pipelines.run_folder import METRICS, PREDICTIONS
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.program import Program, describe
from scenemill.schema.question import ProgramQuestion, Question
from scenemill.sources.predictions import write_predictions
from scenemill.store import tables
from scenemill.store.dataset import Figures
from scenemill.store.files import write_json
from scenemill.store.records import read_records, read_table
from scenemill.store.scenes import SceneStore
from scenemill.store.shards import ShardWriter
from scenemill.train.evaluate.metrics import percent, score
from scenemill.train.reasoner.answering import Answerer

EXAMPLES = 6


@dataclass(frozen=True)
class _Models:
    parser: Parser
    answerer: Answerer
    store: SceneStore

    def answer(self, programs: Sequence[Program], image_ids: Sequence[str]) -> list[str]:
        """A question without a scene gets the reasoner's guess, as one without a program does."""
        pairs = zip(programs, image_ids, strict=True)
        runnable = [program if image_id in self.store else () for program, image_id in pairs]
        return self.answerer.answer(runnable, image_ids, self.store)


def run(job: Job) -> Figures:
    """Leaves a prediction for every question, the official metrics, and a few examples."""
    split = scored_split(job.recipe)
    assert split is not None
    table = tables.questions(split)
    paths = job.inputs["programs"].paths(table)
    images = {key for path in paths for key in read_table(path, ["image_id"])[0].to_pylist()}
    if "detector" in job.inputs:
        _refuse_trained_images(job, images)
    models = _Models(
        Parser.load(job.inputs["parser"].folder),
        Answerer(job.inputs["reasoner"].folder),
        SceneStore(job.inputs["scenes"].folder),
    )
    others = _other_images(sorted(image for image in images if image in models.store))
    writer = ShardWriter(job.folder, split)
    predictions: dict[str, str] = {}
    hits: dict[str, list[bool]] = defaultdict(list)
    examples: list[dict[str, str]] = []
    with progress_bar("evaluate", len(paths)) as show:
        for done, path in enumerate(paths):
            questions = read_records(path, ProgramQuestion)
            parsed = _parse(models, questions, writer)
            answers = models.answer(parsed, [question.image_id for question in questions])
            predictions |= {q.question_id: a for q, a in zip(questions, answers, strict=True)}
            for name, values in _controls(models, questions, parsed, others).items():
                hits[name] += values
            examples = examples or _examples(questions, parsed, answers)
            show(done + 1)
    writer.finish()
    metrics = score(job.inputs["ingest"].records(table, Question), predictions)
    write_predictions(job.folder / PREDICTIONS, sorted(predictions.items()))
    write_json(job.folder / METRICS, metrics)
    write_json(job.folder / tables.EXAMPLES, examples)
    figures = {"accuracy": metrics["accuracy"]} | {k: percent(v) for k, v in hits.items()}
    return {split: len(predictions)} | {k: v for k, v in figures.items() if v is not None}


def _refuse_trained_images(job: Job, images: set[str]) -> None:
    detector = job.inputs["detector"].folder
    if seen := images & trained_images(detector):
        raise InputError(f"{detector}: trained on image {min(seen)}, so it cannot be scored there")


def _other_images(images: list[str]) -> dict[str, str]:
    """A seeded pairing in which no image keeps its own scene."""
    random.Random(0).shuffle(images)
    return dict(zip(images, images[1:] + images[:1], strict=True)) if len(images) > 1 else {}


def _parse(models: _Models, questions: list[ProgramQuestion], writer: ShardWriter) -> list[Program]:
    texts = {}
    for question in questions:
        reject = None
        try:
            check_question(question.text)
            texts[question.question_id] = question.text
        except InputError as error:
            reject = ("cannot be parsed, so guessed", str(error))
        if question.image_id not in models.store:
            reject = ("no scene, so guessed", question.image_id)
        if reject:
            writer.rejects.append(Reject(writer.shard, question.question_id, *reject))
            writer.counts["questions rejected"] += 1
    writer.counts["questions read"] += len(questions)
    parsed = dict(zip(texts, models.parser.parse(list(texts.values())), strict=True))
    return [parsed[q.question_id].program if q.question_id in parsed else () for q in questions]


def _controls(
    models: _Models,
    questions: list[ProgramQuestion],
    parsed: list[Program],
    others: Mapping[str, str],
) -> dict[str, list[bool]]:
    """What the parser costs, and how much of the accuracy comes from looking at the image."""
    rows = [(q, program) for q, program in zip(questions, parsed, strict=True) if q.balanced]
    golden = [q for q, _ in rows if q.program]
    answers = models.answer([q.program for q in golden], [q.image_id for q in golden])
    hits = {
        "exact_match": [q.program == program for q, program in rows if q.program],
        "from_gold_programs": [a == q.answer for a, q in zip(answers, golden, strict=True)],
    }
    if others:
        swapped = [others.get(q.image_id, q.image_id) for q, _ in rows]
        answers = models.answer([program for _, program in rows], swapped)
        hits["from_another_image"] = [
            a == q.answer for a, (q, _) in zip(answers, rows, strict=True)
        ]
    return hits


def _examples(
    questions: list[ProgramQuestion], parsed: list[Program], answers: list[str]
) -> list[dict[str, str]]:
    """Drawn at random, so that they show wrong answers as often as there are any."""
    rows = [row for row in zip(questions, parsed, answers, strict=True) if row[1]]
    return [
        {"question": q.text, "program": describe(program), "prediction": answer, "answer": q.answer}
        for q, program, answer in random.Random(0).sample(rows, min(EXAMPLES, len(rows)))
    ]
