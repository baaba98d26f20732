"""The shards and reasoner stages, and answers from what they leave."""

import math
import random
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from torch.utils.data import DataLoader

from scenemill.featurize.vocabulary import build_vocabulary
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.io.files import read_json, write_json
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.stages import reasoner, shards
from scenemill.pipelines.stages.context import StageContext, build_stage
from scenemill.recipe import Recipe
from scenemill.schema.counts import REJECTS
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.program import linearize
from scenemill.schema.question import ProgramQuestion
from scenemill.store import tables
from scenemill.store.dataset import MANIFEST, Dataset
from scenemill.store.examples import CONCEPT_TABLE, read_examples
from scenemill.store.scenes import SceneStore
from scenemill.store.shards import ShardWriter
from scenemill.train.reasoner.answering import Answerer
from scenemill.train.reasoner.concepts.encoding import Encoder
from scenemill.train.reasoner.concepts.table import ConceptTable
from scenemill.train.reasoner.dataset import ExampleDataset, collate
from scenemill.train.reasoner.magnitudes import magnitudes
from scenemill.train.reasoner.saved import WEIGHTS
from tests.train.reasoner import toy
from tests.train.reasoner.toy import BAG, CAT, node, select

COLORS = ("red", "black", "orange")
OTHER_VOCABULARY = build_vocabulary({"dog": 1}, {}, {}, VocabularySettings())


def world(index):
    """A cat, geese and a bag in three colours, and questions on them."""
    colors = random.Random(index).sample(COLORS, 3)
    scene = toy.scene(str(index), list(zip(("cat", "goose", "bag"), colors, strict=True)), index)
    cat_x, _, bag_x = scene.boxes[:, 0] + scene.boxes[:, 2]
    asked = COLORS[index % 3]
    pairs = [
        (node("query", CAT, attribute="color"), colors[0]),
        (node("query", node("filter", select(), concepts=colors[1]), attribute="name"), "geese"),
        (node("query", node("filter", select(), concepts=colors[2]), attribute="name"), "bag"),
        (node("verify", BAG, concepts=asked, negated=True), "no" if colors[2] == asked else "yes"),
        (node("query_rel", CAT, BAG, concepts=toy.SIDES), "left" if cat_x < bag_x else "right"),
    ]
    return scene, [
        ProgramQuestion(f"{index:03d}-{number}", str(index), "", answer, linearize(tree))
        for number, (tree, answer) in enumerate(pairs)
    ]


SCENES, QUESTIONS = zip(*map(world, range(160)), strict=True)
TRAIN, VAL, UNSEEN = (
    [question for some in QUESTIONS[part] for question in some]
    for part in (slice(120), slice(120, 140), slice(140, None))
)
FAULTY = [
    ProgramQuestion("x1", "0", "", "yes", ()),
    ProgramQuestion("x2", "absent", "", "yes", toy.PROGRAMS["select"]),
    ProgramQuestion("x3", "0", "", "", toy.PROGRAMS["select"]),
    ProgramQuestion("x4", "0", "", "orange", toy.PROGRAMS["options"]),
    ProgramQuestion("x5", "0", "", "red", toy.PROGRAMS["select"]),
]
ZEBRA = ProgramQuestion(
    "z", "120", "", "striped", linearize(node("query", select("zebra"), attribute="pattern"))
)


def run_stage(stage, folder, inputs, epochs=6, **changes):
    settings = toy.small_settings(
        epochs=epochs, batch_size=32, learning_rate=0.01, least_val_questions=50, **changes
    )
    folder.mkdir()
    figures = build_stage(
        stage, StageContext(Recipe(reasoner=settings), folder, inputs, Execution(1), {}, {})
    )
    return Dataset.seal(folder, figures, 0)


def accuracy(answerer, questions, store, images_of=None):
    ids = [question.image_id for question in images_of or questions]
    answers = answerer.answer([question.program for question in questions], ids, store)
    return sum(a == q.answer for a, q in zip(answers, questions, strict=True)) / len(questions)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("stages")
    toy.write_store(root / "scenes", list(SCENES))
    write_json(root / "vocabulary" / tables.VOCABULARY, toy.VOCABULARY)
    write_json(root / "vocabulary" / tables.ONTOLOGY, toy.ONTOLOGY)
    parts = [("train", TRAIN[:100]), ("train", FAULTY), ("train", TRAIN[100:])]
    for index, (split, questions) in enumerate([*parts, ("val", [*VAL, ZEBRA])]):
        writer = ShardWriter(root / "programs", f"part-{index}")
        writer.write_records(tables.questions(split), questions, ProgramQuestion, "question_id")
        writer.finish()
    done = {name: Dataset.seal(root / name, {}, 0) for name in ("programs", "vocabulary", "scenes")}
    done["shards"] = run_stage(shards, root / "shards", done)
    done["reasoner"] = run_stage(reasoner, root / "reasoner", done)
    return done


@pytest.fixture(scope="module")
def store(outputs):
    return SceneStore(outputs["scenes"].folder)


@pytest.fixture(scope="module")
def answerer(outputs):
    return Answerer(outputs["reasoner"].folder)


def test_shards_join_each_question_to_its_program_answer_and_scene(outputs, store):
    table = read_json(outputs["shards"].folder / CONCEPT_TABLE, ConceptTable)
    examples, image_ids = read_examples(outputs["shards"], "train"), list(store)
    assert [image_ids[row] for row in examples.scenes] == [q.image_id for q in TRAIN]
    assert [table.spellings[index] for index in examples.answers] == [q.answer for q in TRAIN]
    expected = Encoder(table).programs([question.program for question in TRAIN])
    assert examples.programs.steps.tolist() == expected.steps.tolist()
    assert examples.programs.offsets.tolist() == expected.offsets.tolist()


def test_every_question_is_an_example_or_a_reject(outputs):
    found = outputs["shards"]
    reasons = {reject.record: reject.reason for reject in found.records(REJECTS, Reject)}
    impossible = dict.fromkeys(("x4", "x5"), "an answer that its program cannot give")
    assert reasons == {"x1": "no program", "x2": "no scene", "x3": "no answer"} | impossible
    figures, counts = found.manifest.figures, found.manifest.counts
    assert (figures["train"], figures["val"]) == (600, 101)
    assert (counts["questions read"], counts["questions rejected"]) == (706, 5)


def test_nothing_of_val_enters_the_concept_table(outputs):
    text = (outputs["shards"].folder / CONCEPT_TABLE).read_text()
    assert not any(word in text for word in ("zebra", "pattern", "striped"))
    assert read_examples(outputs["shards"], "val").answers[-1] == -1


def test_it_answers_on_unseen_images_from_their_scenes(answerer, store):
    assert accuracy(answerer, UNSEEN, store) >= 0.95
    assert accuracy(answerer, UNSEEN, store, images_of=UNSEEN[5:] + UNSEEN[:5]) < 0.6


def test_the_saved_model_is_the_one_whose_accuracy_is_reported(outputs, answerer, store):
    found = 100 * accuracy(answerer, [*VAL, ZEBRA], store)
    assert outputs["reasoner"].manifest.figures["accuracy on val"] == round(found, 2)


@pytest.mark.parametrize(
    ("tree", "allowed"),
    [
        (node("query", CAT, concepts="mauve|teal"), {"mauve", "teal"}),
        (node("query", CAT, concepts="okapi|zebra", attribute="name"), {"okapi", "zebra"}),
        (node("choose", select("okapi"), select("zebra"), concepts="taller"), {"okapi", "zebra"}),
        (node("choose", select("goose"), select("goose"), concepts="taller"), {"geese"}),
        (node("query_rel", CAT, BAG, concepts="in front of|behind"), {"front", "behind"}),
        (node("query", select("zebra"), attribute="color"), set(COLORS)),
        (node("same", select("zebra"), attribute="flavor"), {"yes", "no"}),
        (node("exist", node("relate_s", CAT, BAG, concepts="juggling")), {"yes", "no"}),
        (node("common", CAT, BAG), {"color", "material", "shape"}),
    ],
)
def test_what_training_never_saw_gets_a_fitting_answer(answerer, store, tree, allowed):
    assert answerer.answer([linearize(tree)], ["0"], store)[0] in allowed


def test_an_empty_program_gets_the_commonest_answer(answerer, store):
    answers = answerer.answer([(), TRAIN[0].program], ["absent", "0"], store)
    assert answers == ["bag", TRAIN[0].answer]


def test_a_missing_scene_is_named(answerer, store):
    with pytest.raises(InputError, match="no scene for the image absent"):
        answerer.answer([TRAIN[0].program], ["absent"], store)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"kind": "gold"}, "kind is gold"), ({"vocabulary": OTHER_VOCABULARY}, "vocabulary is")],
)
def test_other_scenes_are_refused(answerer, tmp_path, change, message):
    other = toy.write_store(tmp_path, list(SCENES[:1]), **change)
    with pytest.raises(InputError, match=message):
        answerer.answer([TRAIN[0].program], ["0"], other)


def test_training_refuses_scenes_of_another_vocabulary(outputs, tmp_path):
    other = toy.write_store(tmp_path / "scenes", list(SCENES), vocabulary=OTHER_VOCABULARY)
    with pytest.raises(InputError, match=f"vocabulary is {OTHER_VOCABULARY.digest}"):
        run_stage(reasoner, tmp_path / "out", outputs | {"scenes": Dataset.open(other.folder)})


def test_the_published_model_learns_from_visual_scenes(outputs, tmp_path):
    visual = toy.write_store(tmp_path / "scenes", list(SCENES), kind="visual")
    inputs = outputs | {"scenes": Dataset.open(visual.folder)}
    trained = run_stage(
        reasoner, tmp_path / "out", inputs, 15, tie_to_labels=False, hidden_size=32, patience=15
    )
    assert trained.manifest.figures["accuracy on val"] > 85


@pytest.mark.parametrize("top_down", [False, True])
def test_fol_learns_from_the_same_shards(outputs, store, tmp_path, top_down):
    trained = run_stage(reasoner, tmp_path / "out", outputs, 3, model="fol", top_down=top_down)
    assert accuracy(Answerer(trained.folder), UNSEEN, store) >= 0.95


@pytest.mark.parametrize("model", ["cco", "fol"])
def test_gold_scenes_supply_relations_that_boxes_do_not_show(outputs, tmp_path, model):
    holding = toy.VOCABULARY.relations.column("holding")
    held = [random.Random(index).choice([1, 2]) for index in range(len(SCENES))]
    edges = [np.array([[0, holding, box]]) for box in held]
    scenes = [replace(scene, relations=own) for scene, own in zip(SCENES, edges, strict=True)]
    store = toy.write_store(tmp_path / "scenes", scenes, kind="gold")
    program = linearize(node("verify_rel", CAT, BAG, concepts="holding"))
    questions = [
        ProgramQuestion(f"{index:03d}", str(index), "", "yes" if box == 2 else "no", program)
        for index, box in enumerate(held)
    ]
    writer = ShardWriter(tmp_path / "programs", "part-0")
    writer.write_records(tables.questions("train"), questions[:120], ProgramQuestion, "question_id")
    writer.finish()
    inputs = outputs | {
        name: Dataset.seal(tmp_path / name, {}, 0) for name in ("programs", "scenes")
    }
    inputs["shards"] = run_stage(shards, tmp_path / "shards", inputs)
    trained = run_stage(reasoner, tmp_path / "out", inputs, 10, model=model, pair_size=16)
    assert accuracy(Answerer(trained.folder), questions[120:], store) >= 0.95
    vocabulary = read_json(store.folder / tables.VOCABULARY, dict)
    vocabulary["relations"]["names"].reverse()
    write_json(store.folder / tables.VOCABULARY, vocabulary)
    (store.folder / MANIFEST).unlink()
    Dataset.seal(store.folder, {}, 0)
    with pytest.raises(InputError, match="its relations are not those of"):
        accuracy(Answerer(trained.folder), questions[120:], SceneStore(store.folder))


def test_a_data_loader_gives_the_questions_with_their_scenes(outputs, store):
    dataset = ExampleDataset(outputs["shards"].folder, store.folder)
    assert len(list(dataset)) == len(TRAIN)
    batch = next(iter(DataLoader(dataset, batch_size=7, collate_fn=collate)))
    expected = Encoder(dataset.table).programs([question.program for question in TRAIN[:7]])
    assert batch.programs.steps.tolist() == expected.steps.tolist()
    assert batch.programs.offsets.tolist() == expected.offsets.tolist()
    assert [dataset.table.spellings[i] for i in batch.answers] == [q.answer for q in TRAIN[:7]]
    assert batch.scenes.vectors.tolist() == [store[q.image_id].vectors.tolist() for q in TRAIN[:7]]


def test_a_damaged_or_missing_model_is_named(outputs, tmp_path):
    with pytest.raises(InputError, match="not a trained reasoner"):
        Answerer(tmp_path)
    folder = shutil.copytree(outputs["reasoner"].folder, tmp_path / "copy")
    (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{WEIGHTS}: damaged"):
        Answerer(folder)


def test_a_trace_has_the_same_answer_and_points_at_the_right_box(answerer, store):
    programs, ids = [(), *(q.program for q in UNSEEN)], ["0", *(q.image_id for q in UNSEEN)]
    traces = answerer.trace(programs, [store[image_id] for image_id in ids])
    assert [trace.answer for trace in traces] == answerer.answer(programs, ids, store)
    assert [len(trace.steps) for trace in traces] == list(map(len, programs))
    query, cat = traces[1].steps
    assert query == (None, None, None)
    assert len(cat.scores) == 3 and max(cat.scores) == cat.scores[0]
    assert cat.weight == pytest.approx(1.4 / (1 + math.exp(-cat.logit)))


def test_magnitudes_come_with_how_often_each_answers_a_query(outputs, answerer):
    found = magnitudes(answerer.model, read_examples(outputs["shards"], "train"))
    colors = Counter(question.answer for question in TRAIN[::5])
    # `cat` is named twice as often as `goose`, but never answers; `orange` only as the color.
    assert sorted((one.concept, one.answered) for one in found) == sorted(
        {"goose": 120, "bag": 120, **colors}.items()
    )
    assert all(one.magnitude != 1 for one in found)


def test_candidates_are_the_allowed_answers_by_their_probability(answerer):
    color, check = answerer.trace([TRAIN[0].program, TRAIN[3].program], [SCENES[0]] * 2)
    for trace, allowed in ((color, COLORS), (check, ("yes", "no"))):
        chances = [candidate.probability for candidate in trace.candidates]
        assert {candidate.answer for candidate in trace.candidates} == set(allowed)
        assert chances == sorted(chances, reverse=True) and sum(chances) == pytest.approx(1)
        assert trace.candidates[0].answer == trace.answer


def test_a_dataset_refuses_other_images_folders_and_splits(outputs, store, tmp_path):
    folder, other = outputs["shards"].folder, toy.write_store(tmp_path, list(SCENES[1:]))
    for arguments, message in [
        ((folder, other.folder), "its images are not those"),
        ((outputs["reasoner"].folder, store.folder), "not the output of the shards stage"),
        ((folder, store.folder, "testdev"), "no testdev examples"),
    ]:
        with pytest.raises(InputError, match=message):
            ExampleDataset(*arguments)


def test_a_trace_refuses_vectors_of_another_size(answerer):
    scene = replace(SCENES[0], vectors=SCENES[0].vectors[:, :3])
    with pytest.raises(InputError, match="image 0: its vectors have 3 numbers"):
        answerer.trace([TRAIN[0].program], [scene])
