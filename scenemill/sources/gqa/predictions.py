"""Answers in the layout that GQA's test server takes."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from scenemill.schema.errors import InputError
from scenemill.sources.json_records import Id, JsonFormat
from scenemill.sources.json_spans import opening_shape
from scenemill.sources.lines import stream_lines


class Prediction(Struct, rename="camel", gc=False):
    """One row of a submission."""

    question_id: Id
    prediction: str


_decode = msgspec.json.Decoder(Prediction).decode


def _parse(_key: str, raw: Raw) -> Prediction:
    return _decode(raw)


def read_predictions(path: Path) -> dict[str, str]:
    """Answers by question id, from a JSON array or from JSON Lines."""
    answers: dict[str, str] = {}
    as_array = JsonFormat("predictions", "array", _parse).read_strictly
    for row in as_array(path) if opening_shape(path) == "array" else _read_lines(path):
        answer = sys.intern(row.prediction)  # millions of rows share some 1,500 answers
        if answers.setdefault(str(row.question_id), answer) != answer:
            raise InputError(f"{path}: question {row.question_id} has two different predictions")
    return answers


def _read_lines(path: Path) -> Iterator[Prediction]:
    for number, line in stream_lines(path):
        try:
            yield _decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            form = 'a JSON array of {"questionId": …, "prediction": …}, or one such on each line'
            raise InputError(f"{path}: line {number}: {error}; expected {form}") from error


def write_predictions(path: Path, answers: Iterable[tuple[str, str]]) -> None:
    """Writes (question id, answer) pairs, one at a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(b"[")
        for index, pair in enumerate(answers):
            file.write((b",\n" if index else b"") + msgspec.json.encode(Prediction(*pair)))
        file.write(b"]\n")
