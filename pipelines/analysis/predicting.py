"""A submission for a question file of any size, with one part of it in memory at a time."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import batched, islice
from pathlib import Path

from scenemill.io.files import move_into_place
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.question import Question
from scenemill.sources.gqa import read_questions
from scenemill.sources.gqa.predictions import Prediction, write_predictions
from scenemill.store.keys import UniqueKeys
from scenemill.store.ownership import Inputs, check_output_file, lines_of, staging
from scenemill.store.reject_lists import listing_rejects
from scenemill.train.parser.gold_programs import count_questions

WINDOW = 1 << 18
"""So many questions are sorted by image, so that a scene is read and embedded once for many."""
BATCH = 1 << 15


def predict_file(
    run: TrainedRun, questions: Path, out: Path, force: bool = False
) -> dict[str, int]:
    """Writes an answer for every question. Those that are guesses are listed beside `out`."""
    check_predictions(out, [questions], force)
    total = count_questions(questions)
    if not any(
        isinstance(q, Question) and q.image_id in run.store for q in read_questions(questions)
    ):
        raise InputError(
            f"{questions}: {run.store.folder} has no scene for any of its images; "
            "make a store with `scenemill extract`, and name it with --scenes"
        )
    run.answerer.require_layout(run.store.layout, run.store.folder)
    with (
        staging(out) as scratch,
        listing_rejects(out, scratch, force) as log,
        progress_bar("predict", total) as show,
    ):
        submission = _Submission(run, questions, log, show)
        write_predictions(scratch / "answers", submission)
        move_into_place(scratch / "answers", out)
    guessed = submission.guessed
    return {"questions": total, "answered": total - guessed, "guessed": guessed}


def check_predictions(out: Path, inputs: Inputs, force: bool) -> None:
    """Raises InputError unless a submission may be written there."""
    check_output_file(out, lines_of(Prediction, padding=b"[],"), inputs, force)


@dataclass
class _Submission:
    """Gives (id, answer) pairs in the file's order, and writes the rejects to `log`."""

    run: TrainedRun
    path: Path
    log: Callable[[list[Reject]], object]
    show: Callable[[int], None]
    done: int = 0
    guessed: int = 0

    def __iter__(self) -> Iterator[tuple[str, str]]:
        guard, records = UniqueKeys(self.path), map(_bare, read_questions(self.path))
        while window := list(islice(records, WINDOW)):
            ids = [r.record if isinstance(r, Reject) else r.question_id for r in window]
            guard.admit(ids)
            self._list([record for record in window if isinstance(record, Reject)])
            yield from zip(ids, self._answers(window), strict=True)
            del window, ids  # before the next is read

    def _answers(self, window: list[Question | Reject]) -> list[str]:
        answers = [self.run.answerer.guess] * len(window)
        rows = [(row, q) for row, q in enumerate(window) if isinstance(q, Question)]
        rows.sort(key=lambda pair: pair[1].image_id)
        for batch in batched(rows, BATCH):
            found, rejects = self.run.answer([question for _, question in batch], self.path.name)
            for (row, _), answer in zip(batch, found, strict=True):
                answers[row] = answer
            self._list(rejects)
            self.done += len(batch)
            self.show(self.done)
        return answers

    def _list(self, rejects: list[Reject]) -> None:
        self.guessed += len(rejects)
        self.log(rejects)


def _bare(record: Question | Reject) -> Question | Reject:
    """A program would take several times the memory of the rest."""
    if isinstance(record, Reject):
        return record
    return Question(record.question_id, sys.intern(record.image_id), record.text)
