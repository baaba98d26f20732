"""The Beam transforms, in pipelines of a user's own."""

import gzip
import json

import apache_beam as beam
import pytest
from apache_beam.metrics import MetricsFilter
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.typehints import TypeCheckError
from small_detector import BY_TWO, assert_same_scenes, draw, make_detector

import scenemill as sm
from scenemill.pipelines.run.folder import verify_folder
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import Recipe
from scenemill.sources.discovery import find_visual_genome
from scenemill.sources.gqa import read_questions
from scenemill.sources.settings import DataSettings


@pytest.fixture
def paths(tmp_path):
    (tmp_path / "empty.png").touch()
    return [*(draw(tmp_path / f"{name}.png") for name in "abcde"), tmp_path / "empty.png"]


def run(build):
    pipeline = beam.Pipeline("FnApiRunner")
    build(pipeline)
    (result := pipeline.run()).wait_until_finish()
    counters = result.metrics().query(MetricsFilter().with_namespace("scenemill"))["counters"]
    return {each.key.metric.name: each.result for each in counters}


@pytest.mark.parametrize("changes", [{}, {"kind": "visual"}, {"top_k": 2, "keep_features": True}])
def test_from_paths_to_a_store_and_on_to_another(paths, detector, tmp_path, changes):
    settings = dict(BY_TWO) | changes
    plain = sm.extract(paths, tmp_path / "plain", detector=detector, settings=settings)
    for some in (paths[:3], paths[2:]):
        counters = run(
            lambda p, some=some: (
                p
                | beam.Create(some)
                | sm.ExtractScenes(detector, settings)
                | sm.WriteScenes(tmp_path / "own")
            )
        )
    assert counters == {"scenes": 3, "scenes rejected": 1}
    run(lambda p: p | sm.ReadScenes(tmp_path / "own") | sm.WriteScenes(tmp_path / "copy"))
    for name in ("own", "copy"):
        assert_same_scenes(plain.folder, tmp_path / name)
        store = sm.SceneStore(tmp_path / name)
        assert (store.shapes, store.dataset.rows("rejects")) == (plain.shapes, 1)
        assert not verify_folder(store.folder)[1] and not (store.folder / "scratch").exists()
    again = sm.extract(paths, tmp_path / "copy", detector=detector, settings=settings)
    assert again.dataset.manifest.figures["added"] == 0


def test_filters_split_the_stream_and_narrow_its_type(paths, detector, tmp_path):
    def name(scene: sm.Scene) -> str:
        return scene.image_id

    def build(pipeline):
        results = pipeline | beam.Create(paths) | sm.ExtractScenes(detector, BY_TWO)
        scenes = results | sm.DropRejects()
        assert_that(scenes | beam.Map(name), equal_to(list("abcde")), "scenes")
        reasons = results | sm.KeepRejects() | beam.Map(lambda reject: reject.reason)
        assert_that(reasons, equal_to(["empty image file"]), "rejects")
        _ = scenes | beam.Filter(lambda scene: False) | sm.WriteScenes(tmp_path / "none")

    run(build)
    assert len(sm.SceneStore(tmp_path / "none")) == 0
    with pytest.raises(TypeCheckError):
        run(lambda p: p | beam.Create([1]) | sm.ExtractScenes(detector, BY_TWO))


def test_a_store_that_cannot_take_the_scenes_is_refused_before_any_work(paths, detector, tmp_path):
    store = sm.extract(paths, tmp_path / "store", detector=detector, settings=BY_TWO)
    other = sm.ExtractScenes(make_detector(tmp_path / "other", seed=1), BY_TWO)
    with pytest.raises(sm.InputError, match="differs in the detector"):
        _ = beam.Pipeline() | beam.Create(paths) | other | sm.WriteScenes(store.folder)
    with pytest.raises(sm.InputError, match="name a store as `like`"):
        _ = beam.Pipeline() | beam.Create(store.values()) | sm.WriteScenes(tmp_path / "new")
    run(lambda p: p | beam.Create(store.values()) | sm.WriteScenes(tmp_path / "new", store.folder))
    assert sorted(sm.SceneStore(tmp_path / "new")) == sorted(store)


@pytest.mark.parametrize("size", [2, 99])
def test_two_images_with_one_id_are_refused(detector, tmp_path, size):
    paths = [draw(tmp_path / f"{n}/{name}.png", seed=n) for n, name in enumerate("abca")]
    extract = sm.ExtractScenes(detector, dict(BY_TWO) | {"images_per_shard": size})
    with pytest.raises(Exception, match=r"have the id 'a'|scene 'a' is not the one"):
        run(lambda p: p | beam.Create(paths) | extract | sm.WriteScenes(tmp_path / "store"))


def test_questions_are_read_and_parsed_with_their_rejects(gqa, trained_run, tmp_path):
    plain, packed = gqa.folder / "train_questions.json", tmp_path / "more.json.gz"
    packed.write_bytes(gzip.compress(json.dumps({"x": gqa.question(1), "y": {}}).encode()))

    def build(pipeline):
        questions = pipeline | sm.ReadQuestions(plain, str(packed))
        assert_that(questions, equal_to([*read_questions(plain), *read_questions(packed)]))
        _ = questions | sm.ParseQuestions(trained_run.folder / "outputs/parser")

    assert run(build) == {
        "questions": 5,
        "questions rejected": 1,
        "parsed": 5,
        "parsed rejected": 1,
    }


def test_graphs_are_those_of_the_ingest_stage(trained_run, tmp_path):
    genome = find_visual_genome(trained_run.sample / "visual-genome").model_copy(
        update={"images": ()}
    )
    recipe = Recipe(data=DataSettings(visual_genome=genome))
    [state] = Runner(recipe, tmp_path / "run").run(until="ingest")
    graphs = list(state.output.records("graphs/visual-genome", sm.SceneGraph))
    read = sm.ReadSceneGraphs(trained_run.sample / "visual-genome")
    counters = run(lambda p: assert_that(p | read | sm.DropRejects(), equal_to(graphs)))
    assert counters["graphs"] == len(graphs) > 100


def test_lemmatize_takes_graphs_and_names(gqa):
    graph = gqa.graph(1)
    graph["objects"]["1"] |= {"name": "Red Cars", "attributes": ["shiny"]}
    gqa.write("train_sceneGraphs.json", {"1": graph})

    def build(pipeline):
        graphs = (
            pipeline | sm.ReadSceneGraphs(gqa.folder / "train_sceneGraphs.json") | sm.Lemmatize()
        )
        first = (
            graphs
            | sm.DropRejects()
            | beam.Map(lambda g: (g.objects[0].name, g.objects[0].attributes))
        )
        assert_that(first, equal_to([("car", ["shiny", "red"])]), "graphs")
        names = pipeline | beam.Create(["the shelves"]) | "names" >> sm.Lemmatize()
        assert_that(names, equal_to(["shelf"]), "words")

    run(build)
