"""The answers are checked by running each program on the written graph, without its ids."""

import re
from collections import Counter, defaultdict
from random import Random

import pytest

from scenemill.sources.sample import gqa_records
from scenemill.sources.sample.catalog import ATTRIBUTES, KINDS, PLACES
from scenemill.sources.sample.questions.mix import ask
from scenemill.sources.sample.settings import SampleSettings
from scenemill.sources.sample.world import make_world

KIND_OF = {name: kind for kind in KINDS.items for name in (kind.singular, kind.plural)}


def only(items):
    (item,) = items
    return item


class GraphReader:
    def __init__(self, graph):
        self.graph = graph
        self.objects = graph["objects"]

    def answer(self, semantic):
        results = []
        for step in semantic:
            verb, _, category = step["operation"].partition(" ")
            argument = re.sub(r" \([-\d,]+\)", "", step["argument"]).strip()
            inputs = [results[index] for index in step["dependencies"]]
            method = getattr(self, {"and": "both", "or": "either"}.get(verb, verb))
            results.append(method(category, argument, *inputs))
        return {True: "yes", False: "no"}.get(results[-1], results[-1])

    def value(self, key, category):
        if key == "scene":
            places = set(PLACES["indoors"] + PLACES["outdoors"])
            place = only(places & {record["name"] for record in self.objects.values()})
            return place if category == "place" else self.graph[category]
        record = self.objects[key]
        if category == "hposition":
            x = (record["x"] + record["w"] / 2) / self.graph["width"]
            assert not 0.4 <= x <= 0.6
            return "left" if x < 0.5 else "right"
        if category == "vposition":
            y = (record["y"] + record["h"] / 2) / self.graph["height"]
            assert not 0.3 <= y <= 0.7
            return "top" if y < 0.5 else "bottom"
        if category == "name":
            return record["name"]
        if category == "type":
            return KIND_OF[record["name"]]
        values = set(record["attributes"]) & set(ATTRIBUTES[category])
        return only(values) if values else None

    def holds(self, subject, name, other):
        return {"object": other, "name": name} in self.objects[subject]["relations"]

    def select(self, _, name):
        if name in ("scene", "_", "this"):
            return ["scene"] if name == "scene" else list(self.objects)
        lemma = KIND_OF[name].singular if name in KIND_OF else name
        found = []
        for key, record in self.objects.items():
            if lemma in KIND_OF.get(record["name"].split()[-1], ()):
                assert " " not in record["name"], "readers differ on whether a toy cat is a cat"
                found.append(key)
        return found

    def filter(self, category, argument, keys):
        value = argument.removeprefix("not(").removesuffix(")")
        return [key for key in keys if (self.value(key, category) == value) == (value == argument)]

    def relate(self, _, argument, anchors):
        name, relation, role = argument.split(",")
        anchor = only(anchors)
        keys = [key for key in self.select("", name) if key != anchor]
        if role == "_":
            category = relation.removeprefix("same ")
            return self.filter(category, self.value(anchor, category), keys)
        if role == "s":
            return [key for key in keys if self.holds(key, relation, anchor)]
        return [key for key in keys if self.holds(anchor, relation, key)]

    def query(self, _, category, keys):
        return self.value(only(keys), category)

    def verify(self, category, argument, keys):
        if category == "rel":
            only(self.select("", argument.split(",")[0]))
            return bool(self.relate("", argument, keys))
        return self.value(only(keys), category) == argument

    def choose(self, category, argument, keys, others=None):
        if others:
            pair = [only(keys), only(others)]
            pair.sort(key=lambda key: self.objects[key]["w"] * self.objects[key]["h"])
            assert [self.value(key, "size") for key in pair] == ["small", "large"]
            return self.value(pair[category == "larger"], "name")
        if category == "rel":
            name, options, role = argument.split(",")
            true = [o for o in options.split("|") if self.verify("rel", f"{name},{o},{role}", keys)]
            return only(true).removeprefix("to the ").removesuffix(" of")
        return only([o for o in argument.split("|") if o == self.value(only(keys), category)])

    def exist(self, _, __, keys):
        return bool(keys)

    def both(self, _, __, one, other):
        return one and other

    def either(self, _, __, one, other):
        return one or other

    def same(self, category, argument, keys, others=None):
        one, other = (only(keys), only(others)) if others else keys
        assert one != other
        return self.value(one, category or argument) == self.value(other, category or argument)

    def different(self, *arguments):
        return not self.same(*arguments)

    def common(self, _, __, keys, others):
        return only([name for name in ATTRIBUTES if self.same(name, "", keys, others)])


@pytest.fixture(scope="module")
def records(load):
    return list(load("gqa/questions/train_balanced_questions.json").values())


@pytest.mark.parametrize("objects", [6.5, 9, 23])
def test_every_question_has_one_right_answer_and_it_is_the_given_one(objects):
    asked = 0
    for seed in range(700):
        world = make_world(0, SampleSettings(images=20, objects=objects), Random(seed))
        reader = GraphReader(gqa_records.scene_graph(world))
        for record in gqa_records.questions(world, ask(world, 14, Random(seed))).values():
            assert reader.answer(record["semantic"]) == record["answer"], record["question"]
            asked += 1
    assert asked > 0.99 * 700 * 14


def test_the_text_settles_the_program(records):
    def meaning(semantic, position):
        step = semantic[position]
        argument = re.sub(r" \([-\d,]+\)", "", step["argument"]).strip()
        inputs = sorted(meaning(semantic, index) for index in step["dependencies"])
        return repr((step["operation"], sorted(re.split("[|,]", argument)), inputs))

    meanings = defaultdict(set)
    for record in records:
        meanings[record["question"]].add(meaning(record["semantic"], -1))
    assert max(map(len, meanings.values())) == 1


def test_answers_are_balanced(records):
    answers = Counter(record["answer"] for record in records)
    assert answers["yes"] / (answers["yes"] + answers["no"]) == pytest.approx(0.5, abs=0.03)
    open_questions = sum(record["types"]["structural"] == "query" for record in records)
    assert open_questions / len(records) == pytest.approx(0.5, abs=0.05)
    choices = [r for r in records if r["types"]["detailed"] == "chooseAttr"]
    said_first = sum(f"{r['answer']} or" in r["question"] for r in choices)
    assert said_first / len(choices) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    "spelling",
    [
        r"select: animal \(\d+\)",
        r"select: \w+ \(-\) ->",
        "select: scene->query: place",
        "select: scene->verify weather",
        "select: scene->choose location",
        "select: this",
        r"select: (geese|shelves|cacti) \(",
        r"filter color: not\(",
        "filter: shiny",
        "filter hposition",
        "filter vposition",
        "relate: _,[a-z ]+,s",
        "relate: [a-z]+,[a-z ]+,o",
        "relate: [a-z]+,same color,_",
        "verify rel",
        "choose rel",
        "choose name",
        "choose: ",
        "choose larger",
        "choose smaller",
        "and: ",
        "->or: ",
        "same: type",
        "different: type",
        "same material: ",
        "different color: ",
        "common: ",
    ],
)
def test_every_kind_of_step_is_used(records, spelling):
    assert any(re.search(spelling, record["semanticStr"]) for record in records)
