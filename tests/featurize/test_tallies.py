from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from scenemill.featurize.vocabulary import tallies
from scenemill.schema.graph import SceneGraph, SceneObject
from scenemill.schema.question import GqaStep, Question
from scenemill.sources.gqa.steps import parse_step
from scenemill.store.records import to_table

STEPS = [
    ("select", "animal (1)"),
    ("select", "animal (2, 3) "),
    ("select", "cat(-)"),
    ("select", "scene"),
    ("relate", "pet,on,s (2)"),
    ("filter color", "not(red)"),
    ("filter", "4 legged"),
    ("query", "15"),
    ("choose name", "cat|dog"),
]
OBJECTS = {("a", "1"): "cat", ("a", "2"): "dog", ("b", "1"): "yak", ("b", "3"): "emu"}
GRAPHS = [
    SceneGraph(
        image,
        9,
        9,
        [
            SceneObject(i, name, (0, 0, 1, 1), [])
            for (at, i), name in OBJECTS.items()
            if at == image
        ],
        [],
    )
    for image in "ab"
]
QUESTIONS = st.builds(
    lambda image, answer, steps: Question("", image, "", answer, tuple(steps)),
    st.sampled_from("abc"),
    st.sampled_from(["cat", "red"]),
    st.lists(st.sampled_from([GqaStep(*step, ()) for step in STEPS]), max_size=4),
)


def meaning(operation, argument):
    step = parse_step(operation, argument)
    return step.verb, step.category, step.name, step.concepts, step.negated


def plain_counts(questions):
    counts = Counter()
    for question in questions:
        meanings = [meaning(step.operation, step.argument) for step in question.semantic]
        for step, meant in zip(question.semantic, meanings, strict=True):
            counts[tallies.STEPS, meant] += 1
            for object_id in parse_step(step.operation, step.argument).object_ids:
                if name := OBJECTS.get((question.image_id, object_id)):
                    counts[tallies.REFERENCES, meant, name] += 1
        earlier = [meant for meant in meanings[:-1] if meant[0] != "filter"]
        if meanings and meanings[-1][0] in ("query", "choose"):
            counts[tallies.ANSWERS, (earlier or meanings)[-1], meanings[-1], question.answer] += 1
    return counts


@given(st.lists(QUESTIONS, max_size=8))
def test_tallies_equal_a_plain_count(questions):
    found = tallies.tally_questions(to_table(questions, Question), to_table(GRAPHS, SceneGraph))
    counts = Counter()
    for *step, count in tallies.rows(found, tallies.STEPS):
        counts[tallies.STEPS, meaning(*step)] += count
    for *step, name, count in tallies.rows(found, tallies.REFERENCES):
        counts[tallies.REFERENCES, meaning(*step), name] += count
    for *steps, answer, count in tallies.rows(found, tallies.ANSWERS):
        counts[tallies.ANSWERS, meaning(*steps[:2]), meaning(*steps[2:]), answer] += count
    assert counts == plain_counts(questions)


def test_many_tallies_add_up():
    parts = [tallies.tally_graphs(to_table([g], SceneGraph))[tallies.NAMES] for g in GRAPHS]
    total = {tallies.NAMES: tallies.add_up(parts * 20 + parts[:1])}
    assert dict(tallies.rows(total, tallies.NAMES)) == {"cat": 21, "dog": 21, "yak": 20, "emu": 20}
