"""The hand-over to the reasoners: programs and answers as integers, joined to scenes by row."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain

import numpy as np
import pyarrow as pa

from scenemill.schema.question import Split
from scenemill.store.dataset import Dataset
from scenemill.store.records import read_table
from scenemill.store.shards import ShardWriter

CONCEPT_TABLE = "concepts.json"


class Column(IntEnum):
    """The numbers of an encoded step. An input is a position in the program, or -1."""

    OPERATION = 0
    CATEGORY = 1
    CONCEPT = 2
    NEGATED = 3
    FIRST_OPTION = 4
    SECOND_OPTION = 5
    FIRST_INPUT = 6
    SECOND_INPUT = 7


@dataclass(frozen=True)
class Programs:
    """Encoded programs, end to end. Program i is `steps[offsets[i] : offsets[i + 1]]`."""

    steps: np.ndarray  # (steps, len(Column)) int32
    offsets: np.ndarray  # (programs + 1,)

    @classmethod
    def of(cls, programs: Sequence[Sequence[tuple[int, ...]]]) -> "Programs":
        """From a list of rows for each program."""
        steps = np.array(list(chain.from_iterable(programs)), np.int32).reshape(-1, len(Column))
        return cls(steps, offsets_of(list(map(len, programs))))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        """The number of steps of each program."""
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """The program of each step."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """Each step's position in its program."""
        return np.arange(len(self.steps)) - np.repeat(self.offsets[:-1], self.lengths)

    @property
    def input_rows(self) -> np.ndarray:
        """(steps, 2): the inputs as rows of `steps`, or -1."""
        inputs = self.steps[:, Column.FIRST_INPUT :]
        return np.where(inputs < 0, -1, inputs + self.offsets[self.owners, None])

    def take(self, rows: np.ndarray) -> "Programs":
        """The programs of these rows, in this order."""
        steps, offsets = take_ragged(self.offsets, rows)
        return Programs(self.steps[steps], offsets)


@dataclass(frozen=True)
class Examples:
    """Questions to learn from. A scene is a position in the scene store's order of iteration."""

    programs: Programs
    scenes: np.ndarray
    answers: np.ndarray  # positions among the concept table's spellings, or -1
    balanced: np.ndarray

    def __len__(self) -> int:
        return len(self.scenes)

    def take(self, rows: np.ndarray) -> "Examples":
        """The examples of these rows, in this order."""
        columns = self.scenes[rows], self.answers[rows], self.balanced[rows]
        return Examples(self.programs.take(rows), *columns)

    def __add__(self, other: "Examples") -> "Examples":
        steps = np.concatenate([self.programs.steps, other.programs.steps])
        lengths = np.concatenate([self.programs.lengths, other.programs.lengths])
        columns = ((each.scenes, each.answers, each.balanced) for each in (self, other))
        joined = map(np.concatenate, zip(*columns, strict=True))
        return Examples(Programs(steps, offsets_of(lengths)), *joined)


def examples_table(split: Split) -> str:
    """The name of a split's table."""
    return f"examples/{split}"


def write_examples(
    writer: ShardWriter, split: Split, question_ids: Sequence[str], examples: Examples
) -> None:
    """Writes one shard. Its column `program` holds the steps' numbers in one flat list."""
    programs = examples.programs
    columns = {
        "question_id": pa.array(question_ids, pa.string()),
        "scene": examples.scenes.astype(np.int32),
        "answer": examples.answers.astype(np.int32),
        "balanced": examples.balanced.astype(bool),
        "program": pa.LargeListArray.from_arrays(
            programs.offsets * len(Column), programs.steps.ravel()
        ),
    }
    writer.write_table(examples_table(split), pa.table(columns))


def read_examples(shards: Dataset, split: Split) -> Examples:
    """A whole split, at about 130 bytes a question."""
    parts: list[tuple[np.ndarray, ...]] = [(*(np.empty(0, np.int32),) * 4, np.empty(0, bool))]
    for path in shards.paths(examples_table(split)):
        table = read_table(path, ["program", "scene", "answer", "balanced"])
        program = table["program"].combine_chunks()
        columns = (program.flatten(), program.value_lengths(), *table.columns[1:])
        parts.append(tuple(map(np.asarray, columns)))
    numbers, lengths, scenes, answers, balanced = map(np.concatenate, zip(*parts, strict=True))
    programs = Programs(numbers.reshape(-1, len(Column)), offsets_of(lengths // len(Column)))
    return Examples(programs, scenes, answers, balanced)


def take_ragged(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of lists laid end to end, where the items of these rows lie, and their new offsets."""
    starts = offsets[rows]
    lengths = offsets[rows + 1] - starts
    taken = offsets_of(lengths)
    return np.arange(taken[-1]) + np.repeat(starts - taken[:-1], lengths), taken


def offsets_of(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    """Where lists of these lengths begin when laid end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
