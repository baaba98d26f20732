"""Training questions as flat arrays of numbers, and the lexicon that they give."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

from scenemill.parse.seq2graph.actions import Filling, fillings
from scenemill.parse.seq2graph.grammar import COPY, FIRST_LABEL, SLOTS, span_bounds, takes_names
from scenemill.parse.seq2graph.lexicon import Label, Lexicon, word_features
from scenemill.parse.seq2graph.words import Words, split_words, stems
from scenemill.schema.program import NAME, Program, to_tree
from scenemill.schema.question import ProgramQuestion
from scenemill.train.parser.alignment import find_spans, in_mention_order, is_copied
from scenemill.train.parser.synonyms import mine_synonyms

_MINED_QUESTIONS = 50_000
_ARTICLES = ("a", "an", "the")

Phrases = dict[int, list[tuple[int, ...]]]


class Example(NamedTuple):
    """A question's word numbers, and four numbers for each action that writes its program."""

    words: list[int]
    slots: list[int]
    actions: list[int]
    spans: list[int]  # of a COPY, else 0
    groups: list[int]  # of a COPY, else 0


class Examples:
    """A concept is copied wherever the question has it."""

    def __init__(self, questions: Iterable[ProgramQuestion]) -> None:
        self.words: dict[str, int] = {}
        self._phrases: dict[int, dict[tuple[int, ...], None]] = defaultdict(dict)
        self._groups: dict[tuple[bool, bool, str, bool], int] = {}
        # Some operations need an attribute, so there is always one to generate.
        self._labels: dict[Label, int] = {("attribute", NAME): 0}
        self._readings: Counter[tuple[bool, str, str]] = Counter()
        self._columns = [array("i") for _ in Example._fields]
        self._word_ends, self._action_ends = array("q", [0]), array("q", [0])
        questions = iter(questions)
        first = list(islice(questions, _MINED_QUESTIONS))
        self._synonyms = mine_synonyms(first)
        for question in chain(first, questions):
            self._add(split_words(question.text), question.program)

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
        """By group, the phrases that were copied into one role and can stand for each other."""
        return {group: list(phrases) for group, phrases in self._phrases.items()}

    def _add(self, question: Words, program: Program) -> None:
        words, slots, actions, spans, groups = self._columns
        words.extend([self.words.setdefault(word, len(self.words)) for word in question])
        stemmed = stems(question)
        steps = list(fillings(in_mention_order(to_tree(program), stemmed)))
        wanted = {
            place: str(step.value)
            for place, step in enumerate(steps)
            if SLOTS[step.slot].kind == "concept" and is_copied(step.node)
        }
        spans_found = find_spans(list(wanted.values()), stemmed, self._synonyms)
        found = dict(zip(wanted, spans_found, strict=True))
        for place, step in enumerate(steps):
            span = found.get(place)
            slots.append(step.slot)
            actions.append(self._action(step) if span is None else COPY)
            spans.append(span or 0)
            groups.append(0 if span is None else self._note_copy(step, question, span))
        self._word_ends.append(len(words))
        self._action_ends.append(len(actions))

    def lexicon(self) -> Lexicon:
        """The words, labels and spellings of the questions so far."""
        features = dict.fromkeys(part for word in self.words for part in word_features(word))
        names: dict[str, str] = {}
        concepts: dict[str, str] = {}
        for (is_name, text, concept), _ in self._readings.most_common():
            (names if is_name else concepts).setdefault(text, concept)
        return Lexicon(tuple(features), tuple(self._labels), names, concepts)

    def _action(self, step: Filling) -> int:
        if isinstance(step.value, int):
            return step.value
        label: Label = (
            "concept" if SLOTS[step.slot].kind == "concept" else "attribute",
            step.value,
        )
        return FIRST_LABEL + self._labels.setdefault(label, len(self._labels))

    def _note_copy(self, step: Filling, question: Words, span: int) -> int:
        """Counts the phrase and its reading; returns its group."""
        start, end = span_bounds(span)
        phrase, node = question[start:end], step.node
        is_name = takes_names(node.operation, node.attribute)
        self._readings[is_name, " ".join(phrase), str(step.value)] += 1
        is_relation = len(node.inputs) == 2
        after_article = start > 0 and question[start - 1] in _ARTICLES
        role = (is_name, is_relation, node.attribute, after_article)
        group = self._groups.setdefault(role, len(self._groups))
        self._phrases[group][tuple([self.words[word] for word in phrase])] = None
        return group
