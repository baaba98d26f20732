from scenemill.parse.generator.wording import FIRST_WORD, PLURAL, Wordings, split_wording
from scenemill.parse.seq2graph.grammar import COPY, END, span_number

WORDINGS = Wordings((), ("what", "'s", "a", ",", "or"), {"man": "men"})
TOKENS = ("<0 3>", "apple", "man", "bench", "uniform", "shorts")


def spell(*parts):
    def action(part):
        if part in TOKENS:
            return COPY, span_number(TOKENS.index(part), 1)
        return (FIRST_WORD + WORDINGS.words.index(part) if isinstance(part, str) else part), 0

    return WORDINGS.spell(map(action, (*parts, END)), TOKENS)


def test_marks_and_articles_are_spelled_as_people_do():
    text = spell("what", "'s", "a", "apple", ",", "or", "a", "uniform")
    assert text == "What's an apple, or a uniform?"
    assert split_wording(text) == ("what", "'s", "a", "apple", ",", "or", "a", "uniform")


def test_a_plural_is_the_one_that_training_saw_or_else_the_regular_one():
    assert spell("man", PLURAL, "bench", PLURAL, "shorts", PLURAL) == "Men benches shorts?"


def test_structure_never_reaches_the_question():
    assert spell("what", "<0 3>", PLURAL, "apple") == "What apple?"
