"""The page of one run. A part that the run cannot supply says why."""

import random
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scenemill.io.files import read_json
from scenemill.parse.seq2graph.words import question_fault
from scenemill.pipelines.analysis import charts
from scenemill.pipelines.analysis.asking import explain_answers
from scenemill.pipelines.analysis.causes import MEANINGS, Causes, split_errors
from scenemill.pipelines.analysis.drops import DropTally
from scenemill.pipelines.analysis.pages import Picture, write_page
from scenemill.pipelines.analysis.perturbing import NO_WEIGHTS, Perturber
from scenemill.pipelines.analysis.scores import Scores, scores_of
from scenemill.pipelines.analysis.showing import Drawing
from scenemill.pipelines.analysis.trained_run import TrainedImageError, TrainedRun
from scenemill.progress import progress_bar
from scenemill.recipe import Recipe
from scenemill.schema.counts import REJECTS, reasons
from scenemill.schema.image import ImageFile
from scenemill.schema.program import describe
from scenemill.schema.question import Question, Split
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary
from scenemill.sources.checksums import image_checksum
from scenemill.store import tables
from scenemill.store.dataset import Figures
from scenemill.store.examples import read_examples
from scenemill.train.cco.calibration import MOST_WEIGHT
from scenemill.train.checkpoint import History
from scenemill.train.evaluate.explanation import Explanation
from scenemill.train.evaluate.metrics import HEADLINE, NEEDS
from scenemill.train.evaluate.shortening import gold_program
from scenemill.train.reasoner.magnitudes import magnitudes
from scenemill.train.reasoner.saved import HISTORY

MOST_QUESTIONS = 15_000
"""Of a split, for perturbation and for the causes of error. Balanced testdev fits."""
PICTURES, BOXES, EXAMPLES, COMMONEST = 6, 10, 3, 5
VALIDATION = {"detector": "mAP", "parser": "exact match, %", "reasoner": "accuracy, %"}

_KINDS = ("classes", "attributes", "relations")

Images = Mapping[str, ImageFile]
Part = dict[str, Any] | str
"""What a section of the template shows, or why there is nothing."""


class Example(NamedTuple):
    """A traced question, beside its true answer and program."""

    picture: Picture
    explanation: Explanation
    answer: str
    program: str


def write_report(
    run: TrainedRun, images: Images, out: Path, name: str = "", base: Path | None = None
) -> Figures:
    """Returns each cause's share of the errors, in percent."""
    with progress_bar("report", 4) as show:
        show(0, "scores and examples")
        scores = scores_of(run, base)
        questions = list(islice(run.balanced(scores.split), MOST_QUESTIONS)) if scores else []
        examples = _examples(run, images, scores, questions) if scores else {}
        show(1, "causes of error")
        causes = _causes(run, scores, questions) if scores else []
        show(2, "perturbation")
        perturbation = _perturbation(run, scores, questions)
        show(3, "pictures and charts")
        detections = _detections(run, images, questions)
        pictures = [example.picture for group in examples.values() for example in group]
        write_page(
            out,
            "report",
            name=name,
            model=describe_model(run.recipe) if "reasoner" in run.outputs else "",
            controls=run.output("evaluate").manifest.figures if scores else {},
            reasons=reasons,
            stages={key: made.manifest for key, made in run.outputs.items() if key != "report"},
            tail=_tail(run),
            detections=detections,
            curves=_curves(run),
            scores=scores,
            guessed=scores and run.output("evaluate").rows(REJECTS),
            headline={metric: NEEDS.get(metric) for metric in HEADLINE},
            causes=causes,
            meanings=MEANINGS,
            magnitudes=_magnitudes(run),
            perturbation=perturbation,
            examples=examples,
            pictures=dict.fromkeys(pictures + [drawing.picture for drawing in detections]),
            most_weight=MOST_WEIGHT,
        )
    errors = next((found.errors for found in causes if isinstance(found, Causes)), {})
    total = sum(errors.values())
    return {f"% of errors from {k}": 100 * n / total for k, n in errors.items() if n}


def describe_model(recipe: Recipe) -> str:
    """Names the reasoner, its calibrations and its scenes in one line."""
    own = recipe.reasoner
    if own.model == "cco":
        model = f"CCO with {own.concepts} concepts and {own.merges} merges"
    else:
        model = f"∇-FOL {'with' if own.top_down else 'without'} top-down calibration"
    return f"{model}, on {recipe.scenes.kind} scenes; seed {own.seed}"


def _tail(run: TrainedRun) -> Part:
    if "vocabulary" not in run.outputs:
        return "this run has no vocabulary"
    vocabulary = read_json(run.output("vocabulary").folder / tables.VOCABULARY, Vocabulary)
    kinds = {kind: _uses(getattr(vocabulary, kind)) for kind in _KINDS}
    if not (kinds := {kind: uses for kind, uses in kinds.items() if uses}):
        return "no training graph uses a label"
    rows = [
        (kind, len(uses), _covering(list(uses.values())), list(uses.items())[:COMMONEST])
        for kind, uses in kinds.items()
    ]
    chart = charts.label_tail({kind: list(uses.values()) for kind, uses in kinds.items()})
    return {"chart": chart, "rows": rows}


def _uses(labels: Labels) -> dict[str, int]:
    ranked = sorted(zip(labels.names, labels.counts, strict=True), key=lambda pair: -pair[1])
    return {name: count for name, count in ranked if count and name not in (NULL, UNKNOWN)}


def _covering(ranked: list[int]) -> int:
    """How many of the commonest labels make 90% of the uses."""
    return int(np.searchsorted(np.cumsum(ranked), 0.9 * sum(ranked))) + 1


def _detections(run: TrainedRun, images: Images, questions: list[Question]) -> list[Drawing]:
    """On held-out images, where there are any."""
    if "scenes" not in run.outputs:
        return []
    records = run.output("ingest").records(tables.IMAGES, tables.ImageRecord)
    held_out = {q.image_id for q in questions} or {r.image_id for r in records if r.held_out}
    ids = sorted(held_out.intersection(run.store) or run.store)
    scenes = [run.store[key] for key in random.Random(0).sample(ids, min(PICTURES, len(ids)))]
    return [Drawing.of(each, run.labels(each), _file(run, images, each), BOXES) for each in scenes]


def _file(run: TrainedRun, images: Images, scene: Scene) -> ImageFile | None:
    """The scene's image, unless the file has changed since the run."""
    file = images.get(scene.image_id)
    return file if file and image_checksum(file) == run.image_checksums.get(file.image_id) else None


def _curves(run: TrainedRun) -> dict[str, str]:
    """A model that was not trained here has no history."""
    histories = {
        stage: read_json(output.folder / HISTORY, History)
        for stage in VALIDATION
        if (output := run.outputs.get(stage)) and HISTORY in output.manifest.files
    }
    return {
        stage: charts.training_curve(history, f"validation {VALIDATION[stage]}")
        for stage, history in histories.items()
        if history.losses
    }


def _causes(run: TrainedRun, scores: Scores, questions: list[Question]) -> list[Causes | str]:
    """Val comes first, since it has graphs."""
    val = list(islice(run.balanced("val"), MOST_QUESTIONS))
    splits: dict[Split, list[Question]] = {"val": val, scores.split: questions}
    causes: list[Causes | str] = []
    for split, asked in splits.items():
        try:
            causes += filter(None, [split_errors(run, split, asked)])
        except TrainedImageError:
            causes.append(f"{split}, since a model trained on some of its images")
    return causes


def _magnitudes(run: TrainedRun) -> Part:
    if "reasoner" not in run.outputs:
        return "this run has no reasoner"
    if run.recipe.reasoner.concepts != "calibrated":
        return "only calibrated concepts learn magnitudes"
    train = read_examples(run.output("shards"), "train")
    if not (concepts := magnitudes(run.answerer.model, train)):
        return "no training question is a query"
    points = np.array([(np.log(concept.answered), concept.magnitude) for concept in concepts]).T
    correlation = float(np.corrcoef(points)[0, 1]) if np.ptp(points, axis=1).all() else None
    chart = charts.magnitudes(concepts)
    return {"chart": chart, "concepts": len(concepts), "correlation": correlation}


def _perturbation(run: TrainedRun, scores: Scores | None, questions: list[Question]) -> Part:
    if scores is None:
        return "this run has not been evaluated"
    if not run.answerer.weighs_steps:
        return NO_WEIGHTS
    perturber = Perturber(run)
    cuts = perturber.cuts_by_share([questions])
    variants, tally = perturber.variants(questions, cuts), DropTally(run, cuts)
    tally.add(variants)
    tally.score(questions, variants, scores.easy)
    drops = tally.drops()
    changed = [(row[0].text, row[-1].text) for row in variants if row[-1] is not row[0]]
    return {
        "chart": charts.accuracy_drops(drops),
        "drops": drops,
        "questions": len(questions),
        "examples": random.Random(0).sample(changed, min(EXAMPLES, len(changed))),
    }


def _guessed(run: TrainedRun, question: Question) -> bool:
    return question.image_id not in run.store or bool(question_fault(question.text))


def _examples(
    run: TrainedRun, images: Images, scores: Scores, questions: Sequence[Question]
) -> dict[str, list[Example]]:
    """Drawn at random, among the questions that were not guessed."""
    right = scores.marks.right_by_id
    examples: dict[str, list[Example]] = {"Right": [], "Wrong": []}
    for question in random.Random(0).sample(questions, len(questions)):
        group = examples["Right" if right[question.question_id] else "Wrong"]
        if len(group) < EXAMPLES and not _guessed(run, question):
            scene, gold = run.store[question.image_id], gold_program(question.semantic)
            (explanation,) = explain_answers(run, [question.text], scene, run.labels(scene))
            picture = Picture.of(scene, _file(run, images, scene))
            group.append(
                Example(picture, explanation, question.answer, describe(gold) if gold else "")
            )
    return examples
