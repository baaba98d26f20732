"""A submission for a question file of any size, with one batch in memory at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from scenemill.pipelines.analysis.trained_run import NO_SCENE, TrainedRun
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.question import Question
from scenemill.sources.gqa import read_questions
from scenemill.sources.json_spans import stream_spans
from scenemill.sources.predictions import write_predictions
from scenemill.store.files import replacing

BATCH = 32768


class RepeatGuard:
    """Refuses an id that was met before. It keeps hashes, which take eight bytes a question."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._seen = np.empty(0, np.int64)

    def admit(self, ids: list[str]) -> None:
        """Raises InputError for the first repeat."""
        hashes = np.fromiter(map(hash, ids), np.int64)
        self._seen = seen = np.sort(np.concatenate([self._seen, hashes]), kind="stable")
        if len(repeats := seen[1:][seen[1:] == seen[:-1]]):
            repeated = ids[np.isin(hashes, repeats).argmax()]
            raise InputError(f"{self._source}: the key {repeated!r} occurs twice")


def count_questions(path: Path) -> int:
    """A quick pass, which also finds a file that is cut short before any slow work is done."""
    if count := sum(span.count for span, _ in stream_spans(path, "object")):
        return count
    raise InputError(f"{path}: holds no question")


def predict_file(run: TrainedRun, questions: Path, out: Path) -> dict[str, int]:
    """Writes an answer for every question. Those that are guesses are listed beside `out`."""
    if out.is_dir() or out.resolve() == questions.resolve():
        raise InputError(f"{out}: a folder or the question file itself; name a file to write")
    total = count_questions(questions)
    reasons: Counter[str] = Counter()
    rejects = rejects_path(out)
    with replacing(out) as answers, replacing(rejects) as listed, listed.open("wb") as log:
        write_predictions(answers, _predictions(run, questions, total, log, reasons))
        if reasons[NO_SCENE] == total:
            raise InputError(
                f"{questions}: {run.store.folder} has no scene for any of its images; "
                "make a store with `scenemill extract`, and name it with --scenes"
            )
    if not reasons:
        rejects.unlink()
    return {"questions": total, "answered": total - reasons.total(), "guessed": reasons.total()}


def rejects_path(out: Path) -> Path:
    """Where the guessed questions are listed, if there are any."""
    return out.with_suffix(".rejects.jsonl")


def _predictions(
    run: TrainedRun, path: Path, total: int, log: IO[bytes], reasons: Counter[str]
) -> Iterable[tuple[str, str]]:
    with progress_bar("predict", total) as show:
        for number, (questions, malformed) in enumerate(_batches(path), 1):
            _, answers, rejects = run.answer(questions, path.name)
            yield from zip((question.question_id for question in questions), answers, strict=True)
            yield from ((reject.record, run.answerer.guess) for reject in malformed)
            reasons.update(reject.reason for reject in rejects + malformed)
            log.write(msgspec.json.Encoder().encode_lines(rejects + malformed))
            show(min(total, number * BATCH))


def _batches(path: Path) -> Iterator[tuple[list[Question], list[Reject]]]:
    guard = RepeatGuard(path)
    for batch in batched(read_questions(path), BATCH):
        guard.admit([r.record if isinstance(r, Reject) else r.question_id for r in batch])
        questions = [record for record in batch if isinstance(record, Question)]
        yield questions, [record for record in batch if isinstance(record, Reject)]
