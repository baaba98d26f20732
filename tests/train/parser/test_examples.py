import random

from scenemill.parse.seq2graph.actions import to_node
from scenemill.parse.seq2graph.grammar import COPY, span_bounds
from scenemill.parse.seq2graph.words import split_words, stems
from scenemill.schema.program import linearize
from scenemill.train.parser.examples.alignment import find_spans
from scenemill.train.parser.examples.batches import swap_concepts
from scenemill.train.parser.examples.synonyms import mine_synonyms
from scenemill.train.parser.job import make_examples


def spelled(examples, example):
    words = list(examples.words)
    return tuple(words[number] for number in example.words)


def program_of(examples, example):
    actions = zip(example.actions, example.spans, strict=True)
    return linearize(to_node(actions, spelled(examples, example), examples.lexicon()))


def test_the_actions_of_a_question_write_its_program(ask):
    questions = [*ask.many(), ask.color("man", said="men"), ask.color("sofa", said="long seat")]
    examples, _ = make_examples(questions)
    assert [program_of(examples, examples[row]) for row in range(len(examples))] == [
        question.program for question in questions
    ]


def test_options_and_sides_are_written_in_the_order_of_the_question(ask):
    examples, _ = make_examples(
        [ask.choice("dog", "white", "blue"), ask.both("dog", "white", "blue")]
    )
    copied = [
        [
            spelled(examples, example)[span_bounds(span)[0]]
            for action, span in zip(example.actions, example.spans, strict=True)
            if action == COPY
        ]
        for example in (examples[0], examples[1])
    ]
    assert copied == [["white", "blue", "dog"], ["white", "dog", "blue"]]


def test_each_concept_gets_words_of_its_own():
    words = stems(split_words("Are coffee tables near the table that a man and a man lift?"))
    *spans, absent = find_spans(["table", "coffee table", "man", "man", "dog"], words, {})
    assert [span_bounds(span) for span in spans] == [(5, 6), (1, 3), (8, 9), (11, 12)]
    assert absent is None


def test_a_synonym_needs_a_like_spelling_or_a_second_use(ask):
    said = {"tv": "television", "art work": "artwork", "divan": "sofa"}
    questions = [ask.color(name, words) for words, name in said.items()]
    synonyms = mine_synonyms([*ask.many(), *questions, questions[0]])
    best = {concept: phrases[0] for concept, phrases in synonyms.items()}
    assert best == {"television": ("tv",), "artwork": ("art", "work")}


def test_a_swap_changes_the_question_and_its_program_alike(ask):
    questions = ask.many()
    (examples, _), chance = make_examples(questions), random.Random(0)
    programs = {split_words(question.text): question.program for question in questions}
    checked = 0
    for row in range(len(examples)):
        swapped = swap_concepts(examples[row], examples.phrases(), 0.7, chance)
        if swapped != examples[row] and spelled(examples, swapped) in programs:
            assert program_of(examples, swapped) == programs[spelled(examples, swapped)]
            checked += 1
    assert checked > 40


def test_the_writers_actions_spell_its_question(ask):
    said = [("man", "men"), ("teddy bear", "teddy bears"), ("sofa", "divan"), ("shorts", "")]
    questions = [*(ask.color(*pair) for pair in said), ask.both("dog", "white", "blue")]
    _, examples = make_examples(questions)
    wordings = examples.wordings()
    texts = [
        wordings.spell(zip(row.actions, row.spans, strict=True), spelled(examples, row))
        for row in (examples[row] for row in range(len(examples)))
    ]
    assert texts == [question.text for question in questions if "divan" not in question.text]
    assert wordings.plurals == {"man": "men", "teddy bear": "teddy bears"}
    assert not {"men", "teddy", "dog", "white"} & set(wordings.words)
