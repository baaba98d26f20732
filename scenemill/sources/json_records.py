"""Typed records from the spans of a JSON file. A malformed one is rejected, not fatal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Raw

from scenemill.schema.errors import InputError, Reject
from scenemill.sources.json_spans import Shape, Span, split_records, stream_spans

Id = int | str
"""Ids are strings in some files and numbers in others."""


@dataclass(frozen=True)
class JsonFormat[T]:
    """One kind of file. `parse` takes a record's key and its JSON, and may raise ValueError."""

    title: str
    shape: Shape
    parse: Callable[[str, Raw], T]

    def parse_span(self, span: Span, data: bytes) -> tuple[list[T], list[Reject]]:
        """The span's records and its rejects. Raises InputError if the file is of another kind."""
        records, rejects, name = [], [], Path(span.source).name
        for key, raw in split_records(span, data).items():
            try:
                records.append(self.parse(key, raw))
            except (msgspec.DecodeError, ValueError) as error:
                rejects.append(Reject(name, key, "malformed record", str(error)))
        if rejects and not records and span.first == 0:
            cause = f"{rejects[0].record}: {rejects[0].detail}"
            raise InputError(f"{span.source}: does not hold {self.title}: {cause}")
        return records, rejects

    def read(self, path: Path) -> Iterator[T | Reject]:
        """The whole file in one process, with one span in memory at a time."""
        for span, data in stream_spans(path, self.shape):
            records, rejects = self.parse_span(span, data)
            yield from records
            yield from rejects

    def read_strictly(self, path: Path) -> Iterator[T]:
        """As `read`, for a file in which no record can be spared."""
        for record in self.read(path):
            if isinstance(record, Reject):
                raise InputError(f"{path}: {record.record}: {record.detail}")
            yield record
