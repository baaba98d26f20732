"""Training examples as flat arrays of numbers, so that millions fit in memory."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from scenemill.parse.seq2graph.grammar import COPY, span_bounds
from scenemill.parse.seq2graph.words import Words, word_features

Phrases = dict[int, list[tuple[int, ...]]]


class Move(NamedTuple):
    """An action in its slot. Phrases that are copied into one `role` can stand for each other."""

    slot: int
    action: int
    span: int = 0
    role: Hashable = None


class Example(NamedTuple):
    """The numbers of the words that are read, and four numbers for each action."""

    words: list[int]
    slots: list[int]
    actions: list[int]
    spans: list[int]  # of a COPY, else 0
    groups: list[int]  # the number of a COPY's role, else 0


class Examples:
    """What a network reads, and what it should do."""

    def __init__(self) -> None:
        self.words: dict[str, int] = {}
        self._phrases: dict[int, dict[tuple[int, ...], None]] = defaultdict(dict)
        self._groups: dict[Hashable, int] = {None: 0}
        self._columns = [array("i") for _ in Example._fields]
        self._word_ends, self._action_ends = array("q", [0]), array("q", [0])

    def __len__(self) -> int:
        return len(self._word_ends) - 1

    def __getitem__(self, row: int) -> Example:
        words, *others = self._columns
        start, end = self._action_ends[row : row + 2]
        return Example(
            words[self._word_ends[row] : self._word_ends[row + 1]].tolist(),
            *[column[start:end].tolist() for column in others],
        )

    def phrases(self) -> Phrases:
        """The phrases that were copied, by group."""
        return {group: list(phrases) for group, phrases in self._phrases.items()}

    def features(self) -> tuple[str, ...]:
        """What the encoder needs a vector for."""
        return tuple(dict.fromkeys(part for word in self.words for part in word_features(word)))

    def _append(self, read: Words, moves: Iterable[Move]) -> None:
        words, slots, actions, spans, groups = self._columns
        numbers = [self.words.setdefault(word, len(self.words)) for word in read]
        words.extend(numbers)
        for slot, action, span, role in moves:
            slots.append(slot)
            actions.append(action)
            spans.append(span)
            groups.append(self._groups.setdefault(role, len(self._groups)))
            if action == COPY:
                self._phrases[groups[-1]][tuple(numbers[slice(*span_bounds(span))])] = None
        self._word_ends.append(len(words))
        self._action_ends.append(len(actions))
