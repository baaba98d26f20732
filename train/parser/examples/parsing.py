"""Questions as the actions that write their programs, and the lexicon that they give."""

from collections import Counter

from scenemill.parse.seq2graph.actions import Filling
from scenemill.parse.seq2graph.grammar import COPY, FIRST_LABEL, span_bounds, takes_names
from scenemill.parse.seq2graph.lexicon import Label, Lexicon
from scenemill.parse.seq2graph.words import Words, split_words
from scenemill.schema.program import NAME
from scenemill.schema.question import ProgramQuestion
from scenemill.train.parser.examples import Examples, Move
from scenemill.train.parser.examples.alignment import Synonyms, align

_ARTICLES = ("a", "an", "the")


class ParsingExamples(Examples):
    """A concept is copied wherever the question has it."""

    def __init__(self, synonyms: Synonyms) -> None:
        super().__init__()
        self._synonyms = synonyms
        # Some operations need an attribute, so there is always one to generate.
        self._labels: dict[Label, int] = {("attribute", NAME): 0}
        self._readings: Counter[tuple[bool, str, str]] = Counter()

    def add(self, question: ProgramQuestion) -> None:
        """The question must have a program."""
        words = split_words(question.text)
        steps, spans = align(question.program, words, self._synonyms)
        moves = [
            self._generate(step)
            if (span := spans.get(place)) is None
            else self._copy(step, words, span)
            for place, step in enumerate(steps)
        ]
        self._append(words, moves)

    def lexicon(self) -> Lexicon:
        """The words, labels and spellings of the questions so far."""
        names: dict[str, str] = {}
        concepts: dict[str, str] = {}
        for (is_name, text, concept), _ in self._readings.most_common():
            (names if is_name else concepts).setdefault(text, concept)
        return Lexicon(self.features(), tuple(self._labels), names, concepts)

    def _generate(self, step: Filling) -> Move:
        if isinstance(step.value, int):
            return Move(step.slot, step.value)
        label: Label = ("concept" if step.is_concept else "attribute", step.value)
        return Move(step.slot, FIRST_LABEL + self._labels.setdefault(label, len(self._labels)))

    def _copy(self, step: Filling, words: Words, span: int) -> Move:
        (start, end), node = span_bounds(span), step.node
        is_name = takes_names(node.operation, node.attribute)
        self._readings[is_name, " ".join(words[start:end]), str(step.value)] += 1
        is_relation = len(node.inputs) == 2
        after_article = start > 0 and words[start - 1] in _ARTICLES
        return Move(step.slot, COPY, span, (is_name, is_relation, node.attribute, after_article))
