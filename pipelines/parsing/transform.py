"""The parser as a transform for other Beam pipelines."""

import os
from collections.abc import Iterator
from typing import Any

from scenemill.io.paths import as_path
from scenemill.pipelines.parsing.questions import ParsedQuestion, ParserKey
from scenemill.pipelines.transforms.streams import beam, counted, or_reject
from scenemill.schema.errors import Reject
from scenemill.schema.question import ProgramQuestion, Question

__all__ = ["ParseQuestions", "ParsedQuestion"]

_BATCH = 16_384


@beam.typehints.with_input_types(or_reject(Question, ProgramQuestion))
class ParseQuestions(beam.PTransform):
    """`Question`s or `ProgramQuestion`s in; a `ParsedQuestion` or a `Reject` for each out."""

    def __init__(self, parser: str | os.PathLike[str], beam_width: int = 1) -> None:
        super().__init__()
        self._model = ParserKey.at(as_path(parser), beam_width)

    def expand(self, questions: beam.PCollection) -> beam.PCollection:
        batches = questions | beam.BatchElements(_BATCH, _BATCH)
        return counted(batches | beam.FlatMap(_parse, self._model), "parsed", ParsedQuestion)


def _parse(batch: list[Any], model: ParserKey) -> Iterator[Any]:
    yield from (each for each in batch if isinstance(each, Reject))
    yield from model.parse([each for each in batch if not isinstance(each, Reject)], "questions")
