"""A run's own predictions, marked again so that they can be set against a base model's."""

from pathlib import Path
from typing import NamedTuple

from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.run.folder import PREDICTIONS
from scenemill.schema.question import SPLITS, Question, Split
from scenemill.sources.gqa.answer_key import AnswerKey, to_scored
from scenemill.sources.gqa.predictions import read_predictions
from scenemill.store import tables
from scenemill.train.evaluate.easy_hard import EasyHard, easy_and_hard
from scenemill.train.evaluate.marks import Marks
from scenemill.train.evaluate.metrics import Metrics, score


class Scores(NamedTuple):
    """The last two need a base model."""

    split: Split
    marks: Marks
    metrics: Metrics
    easy: dict[str, bool] | None
    easy_hard: EasyHard | None


def scores_of(run: TrainedRun, base: Path | None) -> Scores | None:
    """None if the run has not been evaluated."""
    if (evaluation := run.outputs.get("evaluate")) is None:
        return None
    split = next(split for split in SPLITS if split in evaluation.manifest.figures)
    questions = run.output("ingest").records(tables.questions(split), Question)
    key = AnswerKey.of(map(to_scored, questions), split)
    own = evaluation.folder / PREDICTIONS
    marks = Marks(key, read_predictions(own), own)
    if base is None:
        return Scores(split, marks, score(marks), None, None)
    base_marks = Marks(key, read_predictions(base), base)
    split_sets = easy_and_hard(marks, base_marks)
    return Scores(split, marks, score(marks), base_marks.right_by_id, split_sets)
