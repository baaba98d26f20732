"""Wherever two things meet, one is swapped for a look-alike, and that is refused or noticed.

Two runs on the same data differ in their seeds alone, so every file of one fits the other's place.
"""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from small_detector import SMALL

import scenemill as sm
from scenemill.featurize.detector.folder import trained_images
from scenemill.featurize.detector.modeling.weights import load_detector, save_detector
from scenemill.featurize.ready.folder import open_detector
from scenemill.featurize.vocabulary import read_vocabulary
from scenemill.parse.seq2graph.parser import Parser
from scenemill.pipelines.analysis.predicting import predict_file
from scenemill.pipelines.analysis.report import write_report
from scenemill.pipelines.analysis.trained_run import TrainedRun
from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.parsing.questions import parse_file
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import Recipe, with_values
from scenemill.schema.program import Node, Operation, linearize
from scenemill.sources.discovery import find_gqa
from scenemill.sources.image_files import find_images
from scenemill.sources.sample.dataset import write_sample
from scenemill.sources.sample.settings import SampleSettings
from scenemill.sources.settings import DataSettings
from scenemill.train.reasoner.answering import Answerer
from scenemill.train.reasoner.dataset import ExampleDataset


def write_glove(path, seed):
    vectors = np.random.default_rng(seed).normal(size=(2, 8))
    path.write_text(
        "".join(
            f"{w} {' '.join(map(str, v))}\n"
            for w, v in zip(["cat", "giraffe"], vectors, strict=True)
        )
    )
    return path


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    root = tmp_path_factory.mktemp("twins")
    write_sample(root / "data", SampleSettings(images=24, questions=4))
    sizes = dict.fromkeys(("embedding_size", "hidden_size", "pair_size"), 8)
    recipe = Recipe(
        data=DataSettings(gqa=find_gqa(root / "data/gqa")),
        detector={
            "architecture": SMALL,
            "pretrained": "",
            "steps": 2,
            "regions_per_image": 8,
            "batch_size": 2,
        },
        scenes={"kind": "visual", "min_boxes": 3, "max_boxes": 3},
        parser={"steps": 2, "architecture": {"width": 32}},
        reasoner={
            "epochs": 1,
            "word_vectors": {"glove": write_glove(root / "glove.txt", 0)},
            **sizes,
        },
    )
    for seed, name in enumerate(["own", "other"]):
        seeds = {f"{stage}.seed": seed for stage in ("detector", "parser", "reasoner")}
        Runner(with_values(recipe, seeds), root / name).run(until="evaluate")
    questions, images = recipe.data.gqa.testdev[0], root / "data/gqa/images"
    return SimpleNamespace(
        root=root, recipe=recipe, questions=questions, images=images, other=root / "other/outputs"
    )


@pytest.fixture
def run(twins, tmp_path):
    return shutil.copytree(twins.root / "own", tmp_path / "run", symlinks=True)


@pytest.fixture
def predict(twins, run, tmp_path):
    def call(scenes=None):
        return predict_file(TrainedRun.open(run, scenes), twins.questions, tmp_path / "p.json")

    return call


@pytest.mark.parametrize("stage", ["detector", "scenes", "parser", "reasoner"])
def test_a_run_and_another_runs_output(twins, run, predict, stage):
    assert predict()["guessed"] == 0
    shutil.copytree(twins.other / stage, run / "outputs" / stage, dirs_exist_ok=True)
    for use in (predict, Runner(twins.recipe, run).run):
        with pytest.raises(sm.InputError, match="not the output that belongs here"):
            use()


@pytest.mark.parametrize(
    "name",
    [
        "reasoner/reasoner.safetensors",
        "reasoner/reasoner.json",
        "parser/weights.safetensors",
        "scenes/hdf5/part-00000.h5",
        "scenes/scenes.json",
    ],
)
def test_an_output_and_one_file_of_another(twins, run, predict, name):
    shutil.copyfile(twins.other / name, run / "outputs" / name)
    with pytest.raises(sm.InputError, match="wrong checksum"):
        predict()


@pytest.mark.parametrize("name", ["detector/weights", "parser/weights", "reasoner/reasoner"])
def test_half_zeroed_weights_are_refused_even_without_a_manifest(run, tmp_path, twins, name):
    path = run / f"outputs/{name}.safetensors"
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    (path.parent / "manifest.json").unlink()
    load = {"detector": open_detector, "parser": Parser.load, "reasoner": Answerer}[
        path.parent.name
    ]
    with pytest.raises(sm.InputError, match="damaged"):
        load(path.parent)


def test_a_reasoner_and_another_detectors_features(twins, run, predict):
    with pytest.raises(sm.InputError, match="the scenes' detector is"):
        predict(twins.other / "scenes")
    with pytest.raises(sm.InputError, match="the scenes' detector is"):
        Answerer(run / "outputs/reasoner").answer([], [], sm.SceneStore(twins.other / "scenes"))


def test_a_reasoner_and_features_of_other_settings_or_no_known_origin(
    twins, run, predict, scenemill, tmp_path
):
    settings = dict(twins.recipe.scenes) | {"max_boxes": 5}
    store = sm.extract(
        twins.images, tmp_path / "five", detector=run / "outputs/detector", settings=settings
    )
    assert predict(store.folder)["scenes"] == "they differ from the training scenes in max_boxes"
    scenemill("export", twins.other / "scenes", "--format", "npz", "--out", tmp_path / "npz")
    scenemill("import", tmp_path / "npz", "--out", tmp_path / "imported")
    assert "whose detector is unknown" in predict(tmp_path / "imported")["scenes"]


def test_a_reasoner_and_symbolic_scenes_of_another_detector(trained_run, tmp_path):
    run = TrainedRun.open(trained_run.folder)
    own = load_detector(run.output("detector").folder)
    own.classifier.bias.data += 1
    save_detector(own, other := tmp_path / "other")
    for name in ("settings.json", "trained_images.json"):
        shutil.copy(run.output("detector").folder / name, other)
    image = min((trained_run.sample / "gqa/images").iterdir())
    sm.extract(image, tmp_path / "store", detector=other, settings=run.recipe.scenes)
    assert "from another detector" in TrainedRun.open(run.folder, tmp_path / "store").check_scenes()


def test_a_store_and_another_detector(twins, run, tmp_path):
    options = {"out": tmp_path / "store", "settings": twins.recipe.scenes}
    store = sm.extract(min(twins.images.iterdir()), detector=run / "outputs/detector", **options)
    with pytest.raises(sm.InputError, match="differs in the detector"):
        sm.extract(twins.images, detector=twins.other / "detector", **options)
    with pytest.raises(sm.InputError, match="differ in the detector"):
        sm.merge([twins.other / "scenes"], store.folder)


def swap_two_classes(path):
    vocabulary = json.loads(path.read_text())
    names = vocabulary["classes"]["names"]
    names[2], names[3] = names[3], names[2]
    path.write_text(json.dumps(vocabulary, indent=1))
    assert read_vocabulary(path).classes.names == tuple(names)


def test_a_vocabulary_in_another_order(twins, run):
    for stage in ("detector", "scenes", "vocabulary"):
        swap_two_classes(run / "outputs" / stage / "vocabulary.json")
    with pytest.raises(sm.InputError, match="not the vocabulary that the weights learned"):
        open_detector(run / "outputs/detector")
    with pytest.raises(sm.InputError, match=r"vocabulary\.json: (wrong checksum|missing, or not)"):
        sm.SceneStore(run / "outputs/scenes")


def test_shards_and_a_store_of_other_images(twins, run, tmp_path):
    some = sorted(twins.images.iterdir())[1:]
    sm.extract(
        some, tmp_path / "store", detector=run / "outputs/detector", settings=twins.recipe.scenes
    )
    with pytest.raises(sm.InputError, match="its images are not those"):
        ExampleDataset(run / "outputs/shards", tmp_path / "store")


def test_a_reasoner_and_word_vectors_that_moved_or_changed(twins, run, tmp_path):
    def answer():
        trained = TrainedRun.open(run)
        program = linearize(
            Node(Operation.EXIST, inputs=(Node(Operation.SELECT, concepts=("giraffe",)),))
        )
        return trained.answerer.trace([program], [next(iter(trained.store.values()))])

    before, moved = answer(), write_glove(tmp_path / "moved.txt", 0)
    states = Runner(with_values(twins.recipe, {"reasoner.word_vectors.glove": moved}), run).run(
        "reasoner"
    )
    assert {state.state for state in states} == {"done"} and answer() == before
    write_glove(moved, 1)
    with pytest.raises(sm.InputError, match=r"moved\.txt: not the word vectors"):
        answer()


def test_scenes_and_other_pictures_under_their_ids(twins, run, tmp_path):
    images = shutil.copytree(twins.images, tmp_path / "images")
    for path in images.iterdir():
        Image.open(path).transpose(Image.Transpose.ROTATE_180).save(path)
    figures = sm.show(run / "outputs/scenes", images, tmp_path / "show.html")
    assert figures["changed_since_extraction"] == figures["shown"]
    for name, folder in {"same": twins.images, "other": images}.items():
        write_report(TrainedRun.open(run), find_images([folder]), page := tmp_path / f"{name}.html")
        assert ("data:image/jpeg" in page.read_text()) == (name == "same")
    changed = with_values(twins.recipe, {"data.gqa.images": [images]})
    assert "the images" in Runner(changed, run).status()[0].why

    for path in images.iterdir():
        Image.open(path).resize((300, 100)).save(path)
    graphless = {"data.gqa.train_graphs": None, "data.gqa.val_graphs": None}
    imported = with_values(changed, {"data.features": run / "outputs/scenes", **graphless})
    figures = (
        Runner(imported, tmp_path / "imported").run(until="scenes")[-1].output.manifest.figures
    )
    assert figures["of another shape than the image with their id"] == 24


def test_a_training_image_under_another_name(twins, run, tmp_path):
    seen = min(trained_images(run / "outputs/detector"))
    shutil.copy(twins.images / f"{seen}.jpg", tmp_path / "renamed.jpg")
    options = {"detector": run / "outputs/detector", "settings": twins.recipe.scenes}
    store = sm.extract(tmp_path / "renamed.jpg", tmp_path / "store", **options)
    with pytest.raises(sm.InputError, match="trained on image renamed"):
        TrainedRun.open(run, store.folder).refuse_trained_images(["renamed"])


def test_a_parser_and_the_programs_of_another(twins, run, tmp_path):
    parse_file(twins.questions, run / "outputs/parser", tmp_path / "parsed", Execution(1))
    with pytest.raises(sm.InputError, match="differs in parser"):
        parse_file(twins.questions, twins.other / "parser", tmp_path / "parsed", Execution(1))


def test_scored_questions_without_a_scene_are_counted(twins, run, tmp_path):
    questions = json.loads(twins.questions.read_text())
    questions["lost"] = {**next(iter(questions.values())), "imageId": "nowhere"}
    (path := tmp_path / "testdev.json").write_text(json.dumps(questions))
    recipe = with_values(twins.recipe, {"data.gqa.testdev": [path], "data.max_reject_share": 0.5})
    assert Runner(recipe, run).run("evaluate")[-1].output.manifest.figures["guessed"] == 1
    assert sm.open_run(run).metrics["guessed"] == 1
    with pytest.raises(sm.InputError, match=r"rejected 1 of \d+ questions"):
        Runner(with_values(recipe, {"data.max_reject_share": 0.01}), run).run("evaluate")
