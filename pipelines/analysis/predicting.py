"""A submission for a question file of any size, with one part of it in memory at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import batched, islice
from pathlib import Path

from scenemill.io.files import move_into_place
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.question import Question
from scenemill.sources.gqa import BARE_QUESTIONS
from scenemill.sources.gqa.predictions import Prediction, write_predictions
from scenemill.store.dataset import Figures
from scenemill.store.keys import UniqueKeys
from scenemill.store.ownership import Inputs, check_output_file, lines_of, staging
from scenemill.store.reject_lists import listing_rejects

WINDOW = 1 << 18
"""So many questions are sorted by image, so that a scene is read and embedded once for many."""
BATCH = 1 << 15


def predict_file(
    run: TrainedRun,
    questions: Path,
    out: Path,
    force: bool = False,
    max_reject_share: float | None = None,
) -> Figures:
    """Writes an answer for every question. Those that are guesses are listed beside `out`.

    Raises InputError if more than `max_reject_share`, or the recipe's, have no scene.
    """
    check_predictions(out, [questions], force)
    limit = run.recipe.data.max_reject_share if max_reject_share is None else max_reject_share
    total, noticed = _count(run, questions, limit), run.check_scenes()
    with (
        staging(out) as scratch,
        listing_rejects(out, scratch, force) as log,
        progress_bar("predict", total) as show,
    ):
        submission = _Submission(run, questions, log, show)
        write_predictions(scratch / "answers", submission)
        move_into_place(scratch / "answers", out)
    guessed = submission.guessed
    figures: Figures = {"questions": total, "answered": total - guessed, "guessed": guessed}
    return figures | ({"scenes": noticed} if noticed else {})


def check_predictions(out: Path, inputs: Inputs, force: bool) -> None:
    """Raises InputError unless a submission may be written there."""
    check_output_file(out, lines_of(Prediction, padding=b"[],"), inputs, force)


def _count(run: TrainedRun, path: Path, limit: float) -> int:
    """A quick pass over the questions, so that no slow work ends in a refusal."""
    asked = Counter(
        q.image_id if isinstance(q, Question) else None for q in BARE_QUESTIONS.read(path)
    )
    if not (total := asked.total()):
        raise InputError(f"{path}: holds no question")
    absent = [
        image_id for image_id in asked if image_id is not None and not run.has_scene(image_id)
    ]
    missing = sum(asked[image_id] for image_id in absent)
    if missing > limit * total or missing == total - asked[None]:
        raise InputError(
            f"{path}: {missing:,} of its {total:,} questions have no scene, such as those on "
            f"{min(absent)!r}; name a store of their images with --scenes, or have up to a share "
            f"of them guessed with --max-reject-share ({limit:g})"
        )
    return total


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
        guard, records = UniqueKeys(self.path), BARE_QUESTIONS.read(self.path)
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
