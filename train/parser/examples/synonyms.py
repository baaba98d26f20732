"""Learns how questions word the concepts that they do not spell out: TV for television."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from scenemill.parse.seq2graph.grammar import span_bounds
from scenemill.parse.seq2graph.words import Words, split_words, stems
from scenemill.schema.question import ProgramQuestion
from scenemill.train.parser.examples.alignment import Synonyms, concept_stems, find_spans, is_copied

_LONGEST = 3
_LEAST_PRECISION = 0.6
_LEAST_LIKENESS = 0.5
_FILLER_SHARE = 0.01  # a word that is left over in more of the questions, such as "the"


def mine_synonyms(questions: Sequence[ProgramQuestion]) -> Synonyms:
    """Pairs the concepts that are not found in a question with the phrases that are left over.

    A pair counts if the phrase mostly goes with that concept, and is either spelled like it or
    a single word that goes with it more than once.
    """
    copied: Counter[Words] = Counter()
    left_over: Counter[Words] = Counter()
    together: Counter[tuple[str, Words]] = Counter()
    for question in questions:
        words = stems(split_words(question.text))
        concepts = [text for step in question.program if is_copied(step) for text in step.concepts]
        spans = find_spans(concepts, words, {})
        phrases = list(_left_over(words, spans))
        left_over.update(phrases)
        for concept, span in zip(concepts, spans, strict=True):
            if span is None:
                together.update((concept, phrase) for phrase in phrases)
            else:
                copied[concept_stems(concept)] += 1

    often = _FILLER_SHARE * len(questions) + 1
    ranked: dict[str, list[tuple[float, Words]]] = defaultdict(list)
    for (concept, phrase), count in together.items():
        if count < _LEAST_PRECISION * (left_over[phrase] + copied[phrase]):
            continue
        own = concept_stems(concept)
        likeness = SequenceMatcher(a="".join(own), b="".join(phrase)).ratio()
        if len(phrase) == 1:
            fits = count > 1 or likeness >= _LEAST_LIKENESS
        else:
            has_filler = any(left_over[word,] > often and word not in own for word in phrase)
            fits = not has_filler and likeness >= _LEAST_LIKENESS
        if fits:
            ranked[concept].append((likeness, phrase))
    return {
        concept: [phrase for _, phrase in sorted(found, reverse=True)]
        for concept, found in ranked.items()
    }


def _left_over(words: Words, spans: list[int | None]) -> Iterator[Words]:
    taken = {place for span in spans if span is not None for place in range(*span_bounds(span))}
    for start in range(len(words)):
        for end in range(start, min(start + _LONGEST, len(words))):
            if end in taken:
                break
            yield words[start : end + 1]
