"""A few labels, a program of every kind, and random scenes."""

import random
from dataclasses import replace

import numpy as np

from scenemill.featurize.vocabulary import build_vocabulary
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.schema.program import SIGNATURES, Node, Operation, linearize
from scenemill.schema.question import ProgramQuestion
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import Ontology
from scenemill.store.dataset import Dataset
from scenemill.store.examples import Examples
from scenemill.store.scenes import SceneStore
from scenemill.store.scenes.writing import describe_store, write_scenes
from scenemill.store.shards import ShardWriter
from scenemill.train.reasoner.concepts.encoding import Encoder
from scenemill.train.reasoner.concepts.tabulate import build_table, tally
from scenemill.train.reasoner.settings import ReasonerSettings

VOCABULARY = build_vocabulary(
    {"cat": 9, "cats": 1, "geese": 6, "goose": 1, "bag": 5, "orange": 4, "beach": 3},
    {"red": 8, "black": 7, "orange": 6, "wood": 5, "large": 4, "shiny": 3},
    {"to the left of": 5, "to the right of": 4, "holding": 3},
    VocabularySettings(),
)
ONTOLOGY = Ontology(
    {"red": ("color",), "black": ("color",), "orange": ("color",), "wood": ("material",)},
    {"cat": ("animal",), "goose": ("animal",)},
    {"to the left of": "spatial", "to the right of": "spatial", "holding": "semantic"},
)
LABELS = VOCABULARY.classes.names + VOCABULARY.attributes.names


def node(operation, *inputs, concepts="", attribute="", negated=False):
    words = tuple(concepts.split("|")) if concepts else ()
    return Node(Operation(operation), attribute, words, negated, inputs)


def select(name=""):
    return node("select", concepts=name)


CAT, BAG, ANIMAL = select("cat"), select("bag"), select("animal")
RED_CAT = node("filter", CAT, concepts="red")
HELD = node("relate_o", select(), RED_CAT, concepts="holding")
SIDES = "to the left of|to the right of"
CASES = {
    "select": (node("exist", ANIMAL), "yes"),
    "filter": (node("exist", node("filter", BAG, concepts="black", negated=True)), "no"),
    "position": (node("exist", node("filter", BAG, concepts="left", attribute="hposition")), "no"),
    "relate_s": (node("exist", node("relate_s", BAG, CAT, concepts="to the left of")), "yes"),
    "relate_o": (node("query", HELD, attribute="name"), "cats"),
    "relate_ae": (node("exist", node("relate_ae", ANIMAL, HELD, attribute="color")), "no"),
    "query": (node("query", RED_CAT, attribute="material"), "wooden"),
    "scene": (node("query", select("scene"), attribute="place"), "beach"),
    "options": (node("query", BAG, concepts="red|black", attribute="color"), "red"),
    "verify": (node("verify", ANIMAL, concepts="shiny", negated=True), "yes"),
    "choose": (node("choose", RED_CAT, BAG, concepts="larger"), "bag"),
    "query_rel": (node("query_rel", CAT, BAG), "holding"),
    "choose_rel": (node("query_rel", CAT, BAG, concepts=SIDES), "left"),
    "verify_rel": (node("verify_rel", RED_CAT, BAG, concepts="holding"), "no"),
    "same": (node("same", ANIMAL, attribute="name", negated=True), "yes"),
    "query_ae": (node("query_ae", CAT, BAG, attribute="color"), "no"),
    "common": (node("common", CAT, HELD), "material"),
    "intersect": (
        node("intersect", *(node("verify", HELD, concepts=word) for word in ("red", "wood"))),
        "no",
    ),
    "union": (node("union", node("exist", BAG), node("exist", RED_CAT)), "yes"),
}
PROGRAMS = {name: linearize(root) for name, (root, _) in CASES.items()}
QUESTIONS = [ProgramQuestion(name, "0", "", CASES[name][1], PROGRAMS[name]) for name in CASES]
TABLE = build_table(VOCABULARY, ONTOLOGY, [tally(QUESTIONS)])


def random_tree(rng, operation, words, attributes, depth=2):
    signature = SIGNATURES[operation]
    inputs = []
    for kind in signature.inputs:
        fitting = [other for other in Operation if SIGNATURES[other].output == kind]
        child = rng.choice(fitting) if depth else {"objects": "select", "truth": "exist"}[kind]
        inputs.append(random_tree(rng, Operation(child), words, attributes, max(depth - 1, 0)))
    allowed = {"never": [""], "optional": ["", *attributes], "always": attributes}
    return Node(
        operation,
        rng.choice(allowed[signature.attribute]),
        tuple(rng.sample(words, rng.choice(signature.concepts))),
        signature.negatable and rng.random() < 0.5,
        tuple(inputs),
    )


def random_programs(each, **vocabulary):
    rng = random.Random(0)
    last = [operation for operation in Operation if SIGNATURES[operation].output != "objects"]
    programs = [linearize(random_tree(rng, operation, **vocabulary)) for operation in last * each]
    assert {step.operation for program in programs for step in program} == set(Operation)
    return programs


def examples(count, images):
    questions = [QUESTIONS[index % len(QUESTIONS)] for index in range(count)]
    encoder = Encoder(TABLE)
    return Examples(
        encoder.programs([question.program for question in questions]),
        np.arange(count) % images,
        encoder.answers([question.answer for question in questions]),
        np.arange(count) % 3 > 0,
    )


def small_settings(**changes):
    sizes = {"embedding_size": 16, "hidden_size": 8, "pair_size": 6, "tie_to_labels": True}
    return ReasonerSettings(**sizes | changes)


def scene(image_id, objects, seed=0):
    """Each object is a name and an attribute."""
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 50, (len(objects), 2))
    boxes = np.c_[corners, corners + rng.uniform(10, 50, corners.shape)].astype(np.float32)
    vectors = np.zeros((len(objects), len(LABELS)), np.float32)
    for vector, (name, attribute) in zip(vectors, objects, strict=True):
        vector[VOCABULARY.classes.column(name)] = 1
        vector[len(VOCABULARY.classes) + VOCABULARY.attributes.column(attribute)] = 1
    return Scene(image_id, 120, 100, boxes, np.ones(len(objects), np.float32), vectors)


def random_scene(image_id, boxes, seed):
    made = scene(image_id, [("cat", "red")] * boxes, seed)
    made.vectors[:] = np.random.default_rng(seed).random(made.vectors.shape) ** 4
    return made


def with_random_edges(scene):
    """Some pairs get two relations."""
    count = len(scene.boxes)
    limits = [count, len(TABLE.relations), count]
    edges = np.random.default_rng(count).integers(0, limits, (3 * count, 3)) if count else []
    return replace(scene, relations=np.array(edges, np.int32).reshape(-1, 3))


def write_store(folder, scenes, kind="symbolic", vocabulary=VOCABULARY):
    for index, part in enumerate((scenes[1::2], scenes[::2])):
        writer = ShardWriter(folder, f"part-{index}")
        write_scenes(writer, part, parquet=False)
        writer.finish()
    describe_store(folder, kind, len(LABELS), vocabulary)
    Dataset.seal(folder, {}, 0)
    return SceneStore(folder)
