"""Programs as the actions that write their questions."""

from collections.abc import Iterator

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.featurize.vocabulary.nouns import singular
from scenemill.parse.generator.constraints import AFTER_COPY, AFTER_WORD, OPENING
from scenemill.parse.generator.tokens import token
from scenemill.parse.generator.wording import FIRST_WORD, PLURAL, Wordings, split_wording
from scenemill.parse.seq2graph.actions import Filling
from scenemill.parse.seq2graph.grammar import COPY, END, span_bounds, span_number, takes_names
from scenemill.parse.seq2graph.words import Words
from scenemill.schema.question import ProgramQuestion
from scenemill.train.parser.examples import Examples, Move
from scenemill.train.parser.examples.alignment import Synonyms, align

_IMPLIED = ("person", "place")  # by "who" and "where"


class WritingExamples(Examples):
    """A name is always copied, in the program's spelling; any other concept if it is verbatim."""

    def __init__(self, synonyms: Synonyms) -> None:
        super().__init__()
        self._synonyms = synonyms
        self._written: dict[str, int] = {}
        self._plurals: dict[str, str] = {}

    def add(self, question: ProgramQuestion) -> None:
        """Passes over a question that lacks a concept of its program: it would teach omission."""
        words = split_wording(question.text)
        steps, spans = align(question.program, words, self._synonyms)
        if any(span is None and steps[at].value not in _IMPLIED for at, span in spans.items()):
            return
        copies: dict[int, tuple[int, int]] = {}
        for place, span in spans.items():
            if span is not None:
                (start, end), step = span_bounds(span), steps[place]
                is_name = takes_names(step.node.operation, step.node.attribute)
                if start > 0 and (is_name or " ".join(words[start:end]) == step.value):
                    copies.setdefault(start, (end, place))
        self._append(tuple(map(token, steps)), self._moves(words, steps, copies))

    def wordings(self) -> Wordings:
        """The writer's lexicon."""
        return Wordings(self.features(), tuple(self._written), self._plurals)

    def _moves(
        self, words: Words, steps: list[Filling], copies: dict[int, tuple[int, int]]
    ) -> Iterator[Move]:
        """`copies` maps a span's first word to its end and to the step that it stands for."""
        slot, at, before = OPENING, 0, ""
        while at < len(words):
            if at not in copies:
                before = words[at]
                yield Move(slot, FIRST_WORD + self._written.setdefault(before, len(self._written)))
                slot, at = AFTER_WORD, at + 1
                continue
            end, place = copies[at]
            concept, node = token(steps[place]), steps[place].node
            is_name = takes_names(node.operation, node.attribute)
            plural = is_name and self._is_plural(words[at:end], concept)
            # Only concepts that stood in like places are swapped, which keeps the grammar.
            role = (is_name, len(node.inputs), node.attribute, before, plural, concept[-1] == "s")
            yield Move(slot, COPY, span_number(place, 1), role)
            if plural:
                yield Move(AFTER_COPY, PLURAL)
            slot, at, before = AFTER_WORD if plural else AFTER_COPY, end, ""
        yield Move(slot, END)

    def _is_plural(self, phrase: Words, name: str) -> bool:
        text = " ".join(phrase)
        if text != name and name_lemma(text) == name and len(phrase) == len(name.split()):
            self._plurals.setdefault(name, text)
            return True
        return text != name and singular(phrase[-1]) != phrase[-1]
