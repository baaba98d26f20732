"""The parser as a transform for other Beam pipelines."""

import os

from scenemill.io.paths import as_path
from scenemill.pipelines.parsing.questions import ParsedQuestion, ParserKey
from scenemill.progress import root_log_muted

with root_log_muted():
    import apache_beam as beam

__all__ = ["ParseQuestions", "ParsedQuestion"]

_BATCH = 16_384


class ParseQuestions(beam.PTransform):
    """`Question`s or `ProgramQuestion`s in; a `ParsedQuestion` or a `Reject` for each out."""

    def __init__(self, parser: str | os.PathLike[str], beam_width: int = 1) -> None:
        super().__init__()
        self._model = ParserKey.at(as_path(parser), beam_width)

    def expand(self, questions: beam.PCollection) -> beam.PCollection:
        batches = questions | beam.BatchElements(_BATCH, _BATCH)
        return batches | beam.FlatMap(self._model.parse, "questions")
