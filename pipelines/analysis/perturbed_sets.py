"""A question file to twelve perturbed ones, in GQA's layout and under the same ids."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import batched
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from scenemill.io.files import move_into_place
from scenemill.pipelines.analysis.drops import Drop, DropTally
from scenemill.pipelines.analysis.perturbing import SHARES, THRESHOLDS, Cut, Perturber, Variant
from scenemill.pipelines.analysis.trained_run import TrainedImageError, TrainedRun
from scenemill.progress import progress_bar
from scenemill.schema.errors import InputError
from scenemill.schema.question import Question
from scenemill.sources.gqa import QUESTIONS
from scenemill.sources.gqa.answer_key import read_answer_key
from scenemill.sources.gqa.predictions import read_predictions
from scenemill.sources.json_records import JsonFormat
from scenemill.store.keys import UniqueKeys
from scenemill.store.ownership import check_output_file, staging
from scenemill.train.evaluate.marks import Marks
from scenemill.train.parser.gold_programs import count_questions, require_programs

_BATCH = 8192
_RECORDS = JsonFormat(QUESTIONS.title, "object", lambda key, raw: (QUESTIONS.parse(key, raw), raw))


class Perturbation(Struct):
    """A question without a program that can be read is the same in every set."""

    files: list[str]  # by threshold
    share_files: list[str]
    questions: int = 0
    without_program: int = 0
    not_scored: str | None = None  # why the accuracies are absent
    thresholds: list[Drop] = []
    shares: list[Drop] = []
    scenes: str | None = None  # how those of `--scenes` differ from the training scenes


def perturb_file(
    run: TrainedRun, path: Path, out: Path, base: Path | None, force: bool = False
) -> Perturbation:
    """Writes a set for each threshold and each share, and scores the run on them if it can."""
    names = [cut.name for cut in (*THRESHOLDS, *(Cut(0, share) for share in SHARES))]
    files, fixed = [out / f"{name}.json" for name in names], len(THRESHOLDS)
    for target in files:
        check_output_file(target, lambda path: deque(_batches(path), 0), [path, base], force)
    paths = list(map(str, files))
    result = Perturbation(paths[:fixed], paths[fixed:], count_questions(path))
    require_programs(path)
    easy = _easy(path, base) if base else None
    result.scenes = run.check_scenes() or None
    perturber = Perturber(run)
    cuts = [*THRESHOLDS, *perturber.cuts_by_share(questions for questions, _ in _batches(path))]
    tally = DropTally(run, cuts)
    with (
        staging(files[0]) as scratch,
        ExitStack() as stack,
        progress_bar("perturb", result.questions) as show,
    ):
        sets = [stack.enter_context((scratch / file.name).open("wb")) for file in files]
        for number, (questions, records) in enumerate(_batches(path), 1):
            variants = perturber.variants(questions, cuts)
            for question, record, row in zip(questions, records, variants, strict=True):
                result.without_program += not row[0].program
                key = msgspec.json.encode(question.question_id)
                for file, variant in zip(sets, row, strict=True):
                    file.write(b"%s%s:" % (b",\n" if file.tell() else b"{", key))
                    file.write(record if variant is row[0] else _rewritten(record, variant))
            tally.add(variants)
            balanced = [row for row, question in enumerate(questions) if question.balanced]
            scored = [questions[row] for row in balanced]
            result.not_scored = result.not_scored or _why_unscorable(run, scored)
            if not result.not_scored:
                tally.score(scored, [variants[row] for row in balanced], easy)
            show(min(result.questions, number * _BATCH))
        if result.without_program == result.questions:
            raise InputError(f"{path}: no question has a program that can be read")
        for file, target in zip(sets, files, strict=True):
            file.write(b"}\n")
            file.close()
            move_into_place(scratch / target.name, target)
    if not (result.not_scored or tally.scored):
        result.not_scored = "no question is balanced"
    drops = tally.drops(scored=not result.not_scored)
    result.thresholds, result.shares = drops[:fixed], drops[fixed:]
    return result


def _easy(questions: Path, base: Path) -> dict[str, bool]:
    return Marks(read_answer_key(questions), read_predictions(base), base).right_by_id


def _batches(path: Path) -> Iterator[tuple[list[Question], list[Raw]]]:
    guard = UniqueKeys(path)
    for batch in batched(_RECORDS.read_strictly(path), _BATCH):
        guard.admit([question.question_id for question, _ in batch])
        yield [question for question, _ in batch], [record for _, record in batch]


def _why_unscorable(run: TrainedRun, questions: list[Question]) -> str | None:
    for question in questions:
        if not question.answer:
            return f"question {question.question_id} has no answer"
        if not run.has_scene(question.image_id):
            return f"there is no scene for the image {question.image_id}"
    try:
        run.refuse_trained_images(question.image_id for question in questions)
    except TrainedImageError as error:
        return str(error)
    return None


def _rewritten(record: Raw, variant: Variant) -> bytes:
    """Keeps the answer and the types. The pointers into the old wording go."""
    fields = msgspec.json.decode(record)
    fields["question"], fields["semantic"] = variant.text, variant.semantic
    fields["semanticStr"] = "->".join(
        f"{step.operation}: {step.argument}"
        + (f" {list(step.dependencies)}" if step.dependencies else "")
        for step in variant.semantic
    )
    if isinstance(fields.get("annotations"), dict):
        fields["annotations"]["question"] = {}
    return msgspec.json.encode(fields)
