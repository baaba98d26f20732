import re

import pytest
from msgspec.structs import replace

from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.parse.gqa import convert
from scenemill.schema.program import ProgramError, describe
from scenemill.schema.question import GqaStep
from scenemill.sources.gqa import read_questions


def steps(text):
    """Reads `operation: argument [dependencies]; ...`. By default a step takes the one before."""
    parsed = []
    for position, part in enumerate(text.split(";")):
        operation, argument, listed = re.fullmatch(r" ?(.*?): ?(.*?)(?:\[(.*)\])?", part).groups()
        default = () if operation == "select" else (position - 1,)
        dependencies = tuple(map(int, listed.split(","))) if listed else default
        parsed.append(GqaStep(operation, argument, dependencies))
    return parsed


def program(text):
    return convert(steps(text), name_lemma)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "select: dogs (1); filter size: not(small); query: color",
            "query[color](filter[not small](select[dog]))",
        ),
        (
            "select: table (1); relate: _,on,s (2); query: name",
            "query[name](relate_s[on](select, select[table]))",
        ),
        (
            "select: they (1); relate: hats,wearing,o (2); exist: ?",
            "exist(relate_o[wearing](select[hat], select[they]))",
        ),
        (
            "select: cup (1); relate: toy,same color,_ (2); query: 15",
            "query[15](relate_ae[color](select[toy], select[cup]))",
        ),
        (
            "select: car (1); filter hposition: left; verify vposition: top",
            "verify[vposition: top](filter[hposition: left](select[car]))",
        ),
        ("select: scene; verify weather: clear", "verify[weather: clear](select[scene])"),
        ("select: this (1); choose name: pears|apples", "query[name: apple|pear](select)"),
        (
            "select: cup (1); choose rel: cat,behind|above,s (2)",
            "query_rel[above|behind](select[cat], select[cup])",
        ),
        (
            "select: cup (1); verify rel: cat,on,o (-)",
            "verify_rel[on](select[cup], select[cat])",
        ),
        (
            "select: man (1); select: boy (2); choose younger: [0,1]",
            "choose[younger](select[boy], select[man])",
        ),
        ("select: animal (1,2); different: type", "same[not name](select[animal])"),
        (
            "select: cup (1); select: bag (2); same color: [0,1]",
            "query_ae[color](select[bag], select[cup])",
        ),
        ("select: cup (1); select: bag (2); common: [0,1]", "common(select[bag], select[cup])"),
        (
            "select: cup (1); exist: ?; select: bag (-); exist: ?; or: [1,3]",
            "union(exist(select[bag]), exist(select[cup]))",
        ),
    ],
)
def test_a_program_keeps_its_meaning(text, expected):
    assert describe(program(text)) == expected


def test_one_selection_feeds_two_checks():
    both = program("select: cake (1); verify shape: round; verify color: brown [0]; and: [1,2]")
    assert [step.inputs for step in both] == [(1, 3), (2,), (), (2,)]


TELLS = {
    "ids": ("select: dog (12); exist: ?", "select: dog (-) ; exist: ?"),
    "plural of an absent object": ("select: bus (1); exist: ?", "select: buses (-); exist: ?"),
    "order of options": (
        "select: dog (1); choose color: red|blue",
        "select: dog (1); choose color: blue|red",
    ),
    "order of sides": (
        "select: dog (1); exist: ?; select: cat (-); exist: ?; or: [1,3]",
        "select: cat (-); exist: ?; select: dog (1); exist: ?; or: [1,3]",
    ),
    "order of a comparison": (
        "select: man (1); select: boy (2); choose older: [0,1]",
        "select: boy (2); select: man (1); choose older: [0,1]",
    ),
    "role of a relation": (
        "select: pole (1); verify rel: fence,behind,o (2)",
        "select: fence (2); verify rel: pole,behind,s (1)",
    ),
    "category of a filter": (
        "select: fence (1); filter height: short; exist: ?",
        "select: fence (-); filter: short; exist: ?",
    ),
    "category of a check": (
        "select: ball (1); verify type: tennis",
        "select: ball (1); verify: tennis",
    ),
    "room or place": ("select: scene; verify room: attic", "select: scene; verify place: attic"),
    "pose or activity": ("select: he (1); query: pose", "select: he (1); query: sportActivity"),
}


@pytest.mark.parametrize("tell", TELLS)
def test_a_spelling_that_tells_the_answer_is_gone(tell):
    one, other = TELLS[tell]
    assert program(one) == program(other)


@pytest.mark.parametrize(
    ("semantic", "reason"),
    [
        ([], "no program"),
        (steps("select: dog (1); count: "), "unknown operation"),
        (steps("select: dog (1); exist: ? [1]"), "dependency on no earlier step"),
        (steps("select: dog (1); exist: ? [-1]"), "dependency on no earlier step"),
        (steps("select: dog (1); select: cat (2); exist: ?"), "unused step"),
        (steps("select: dog (1)"), "badly typed program"),
        (steps("select: dog (1); select: cat (2) [0]; exist: ?"), "badly typed program"),
        (steps("select: dog (1); exist: ?; query: name"), "badly typed program"),
        (steps("select: dog (1);" + "filter: red;" * 5000 + "exist: ?"), "badly typed program"),
    ],
)
def test_a_broken_program_is_refused_with_its_reason(semantic, reason):
    with pytest.raises(ProgramError) as caught:
        convert(semantic, name_lemma)
    assert caught.value.reason == reason


def test_the_cache_keeps_lemmatizers_apart():
    semantic = steps("select: dogs (1); exist: ?")
    assert convert(semantic, name_lemma)[1].concepts == ("dog",)
    assert convert(semantic, str)[1].concepts == ("dogs",)


def disguise(step):
    argument = re.sub(r"\([\d,-]+\)", "(404)", step.argument)
    argument = re.sub(r"([^,|]+)\|([^,|]+)", r"\2|\1", argument)
    return replace(step, argument=argument, dependencies=step.dependencies[::-1])


def test_real_questions_convert_whatever_their_ids_and_orders(real_data):
    paths = [*real_data.glob("gqa-mini/questions/*"), real_data / "questions/more_questions.json"]
    questions = [question for path in paths for question in read_questions(path)]
    assert len(questions) == 4814
    for question in questions:
        disguised = [disguise(step) for step in question.semantic]
        assert convert(disguised, name_lemma) == convert(question.semantic, name_lemma)
