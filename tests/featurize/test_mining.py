import json

from scenemill.featurize.vocabulary.mining import mine_ontology
from scenemill.featurize.vocabulary.ontology import read_ontology
from scenemill.schema.graph import Relation, SceneGraph, SceneObject
from scenemill.schema.question import GqaStep, Question

NAMES = ["dogs", "cat", "refrigerator", "table", "man", "sofa", "couch", "seat"]
GRAPH = SceneGraph(
    "7",
    9,
    9,
    [SceneObject(str(i), name, (0, 0, 1, 1), []) for i, name in enumerate(NAMES)],
    [Relation(0, "sitting on", 3)],
)


def question(*steps, answer="", image="7"):
    semantic = tuple(GqaStep(*step.split(": "), ()) for step in steps)
    return Question("1", image, "", answer, semantic)


def hypernyms(selections):
    questions = [question(f"select: {argument}", "exist: ?") for argument in selections]
    return mine_ontology(questions, [GRAPH]).hypernyms


def test_steps_and_answers_give_categories():
    ontology = mine_ontology(
        [
            question("select: dog", "filter size: not(small)", "query: color", answer="grey"),
            question(
                "select: dog", "filter: shiny", "choose material: wood|metal", answer="wooden"
            ),
            question("select: dog", "verify height: short ", answer="yes"),
            *[question("select: dog", "verify length: short")] * 2,
            question("select: dog", "query: shape"),
            question("select: dog", "juggle: color", answer="red"),
        ]
    )
    assert ontology.categories == {
        "gray": ("color",),
        "metal": ("material",),
        "short": ("length", "height"),
        "small": ("size",),
        "wood": ("material",),
    }


def test_a_rare_category_is_noise():
    questions = [question("filter color: red")] * 100 + [question("filter size: red")]
    assert mine_ontology(questions).categories == {"red": ("color",)}


def test_answers_give_hypernyms():
    ontology = mine_ontology(
        [
            question("select: fruits", "filter color: red", "query: name", answer="apples"),
            question("select: bowl", "relate: food,in,s (3)", "choose name: fruit|rice"),
            question("select: man", "relate: _,holding,o (3)", "query: name", answer="bat"),
            question("select: he", "query: name", answer="boy"),
        ]
    )
    assert ontology.hypernyms == {"apple": ("fruit", "food"), "fruit": ("food",), "rice": ("food",)}
    assert ontology.relation_types == {"holding": "semantic", "in": "spatial"}


def test_ids_give_hypernyms_within_their_own_image():
    assert hypernyms(["animal (0, 1)", "animal (-)"]) == {"cat": ("animal",), "dog": ("animal",)}
    elsewhere = question("select: animal (0,1)", image="8")
    assert mine_ontology([elsewhere], [GRAPH]).hypernyms == {}


def test_synonyms_and_stray_ids_give_none():
    assert hypernyms(["fridge (2)"] * 9) == {}
    assert hypernyms(["table (3)"] * 50 + ["table (4)", "table (1)"]) == {}
    assert hypernyms(["sofa (6)", "sofa (7)", "couch (5)", "couch (7)"]).keys() == {"seat"}


def test_graphs_alone_give_relation_types():
    assert mine_ontology([], [GRAPH]).relation_types == {"sitting on": "both"}


def test_real_questions_agree_with_the_published_ontology(real_data):
    raw = json.loads((real_data / "gqa-mini/questions/train_balanced_questions.json").read_text())
    mined = mine_ontology(
        [
            question(
                *[f"{s['operation']}: {s['argument']}" for s in q["semantic"]], answer=q["answer"]
            )
            for q in raw.values()
        ]
    )
    published = read_ontology(real_data / "vocabulary/gqa-ontology")

    def agreement(ours, theirs):
        found = [value in theirs.get(key, ()) for key, values in ours.items() for value in values]
        return sum(found), len(found)

    assert agreement(mined.hypernyms, published.hypernyms) == (105, 110)
    assert agreement(mined.categories, published.categories) == (107, 132)
