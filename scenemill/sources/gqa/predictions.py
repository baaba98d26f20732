"""Answers in the layout that GQA's test server takes."""

import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from scenemill.schema.errors import InputError
from scenemill.sources.json_records import Id, JsonFormat


class Prediction(Struct, rename="camel", gc=False):
    """One row of a submission."""

    question_id: Id
    prediction: str


_decode = msgspec.json.Decoder(Prediction).decode


def _parse(_key: str, raw: Raw) -> Prediction:
    return _decode(raw)


def read_predictions(path: Path) -> dict[str, str]:
    """Answers by question id."""
    answers: dict[str, str] = {}
    for row in JsonFormat("predictions", "array", _parse).read_strictly(path):
        answer = sys.intern(row.prediction)  # millions of rows share some 1,500 answers
        if answers.setdefault(str(row.question_id), answer) != answer:
            raise InputError(f"{path}: question {row.question_id} has two different predictions")
    return answers


def write_predictions(path: Path, answers: Iterable[tuple[str, str]]) -> None:
    """Writes (question id, answer) pairs, one at a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(b"[")
        for index, pair in enumerate(answers):
            file.write((b",\n" if index else b"") + msgspec.json.encode(Prediction(*pair)))
        file.write(b"]\n")
