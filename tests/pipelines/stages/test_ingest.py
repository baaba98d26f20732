import json
import re
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageOps

from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.run.scheduler import Runner
from scenemill.pipelines.stages import ingest as stage
from scenemill.recipe import Recipe
from scenemill.schema.errors import InputError, Reject
from scenemill.schema.graph import SceneGraph
from scenemill.schema.question import Question
from scenemill.sources import json_spans
from scenemill.sources.discovery import find_gqa, find_visual_genome
from scenemill.sources.sample.dataset import write_sample
from scenemill.sources.sample.settings import SampleSettings
from scenemill.sources.settings import DataSettings, VisualGenomeFiles
from scenemill.store.tables import ImageRecord


def ingest(recipe, folder, execution=None):
    return Runner(recipe, folder, execution).run(until="ingest")[0].output


def images_of(output, table, kind=SceneGraph):
    return sorted(record.image_id for record in output.records(table, kind))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder, SampleSettings(images=50), workers=1)
    return folder


def both_sources(folder):
    visual_genome = find_visual_genome(folder / "visual-genome")
    return Recipe(
        data=DataSettings(
            visual_genome=visual_genome, gqa=find_gqa(folder / "gqa"), images_per_shard=16
        )
    )


def reversed_keys(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs))))


def other_ids(text):
    text = re.sub(r'"(imageId|object)": ?"([1-9]\d*)"', r'"\1": \2', text)
    return re.sub(r'"(image_id|object_id)": ?(\d+)', r'"\1": "\2"', text)


def from_windows(text):
    return "\ufeff" + json.dumps(json.loads(text), indent=2).replace("\n", "\r\n") + "\r\n"


@pytest.mark.parametrize("rewrite", [reversed_keys, other_ids, from_windows])
def test_files_saved_another_way_give_the_same_bytes(sample, tmp_path, rewrite):
    copy = shutil.copytree(sample, tmp_path / "copy")
    for path in copy.glob("*/**/*.json"):
        path.write_bytes(rewrite(path.read_text()).encode())
    clean, other = (ingest(both_sources(f), tmp_path / f"run-{f.name}") for f in (sample, copy))
    assert clean.folder.name != other.folder.name
    assert clean.manifest.files == other.manifest.files


def test_zips_give_the_same_fingerprint_and_bytes(sample, tmp_path):
    for name in ("gqa", "visual-genome"):
        (tmp_path / name).mkdir()
        with zipfile.ZipFile(tmp_path / name / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in (sample / name).rglob("*.*"):
                archive.write(path, path.relative_to(sample))
    clean = ingest(both_sources(sample), tmp_path / "a")
    zipped = ingest(both_sources(tmp_path), tmp_path / "b")
    assert clean.folder.name == zipped.folder.name
    assert clean.manifest.files == zipped.manifest.files


def test_two_workers_on_many_spans_write_what_one_does_on_one(sample, tmp_path, monkeypatch):
    alone = ingest(both_sources(sample), tmp_path / "a", Execution(workers=1))
    monkeypatch.setattr(stage, "BYTES_A_SECOND", 1)
    monkeypatch.setattr(stage, "plan_spans", lambda *given: json_spans.plan_spans(*given, 20_000))
    together = ingest(both_sources(sample), tmp_path / "b", Execution(workers=2))
    assert len(together.paths("images")) == 4
    assert together.manifest.files == alone.manifest.files
    assert together.manifest.counts == alone.manifest.counts


def test_no_held_out_image_or_question_reaches_a_training_table(gqa, tmp_path):
    # Image 1 is listed, 2 is a copy of the testdev image, and 6 has leaked into train and val.
    (tmp_path / "held.txt").write_bytes(b"\xef\xbb\xbf1.jpg\r\n\r\n")
    shutil.copy(gqa.folder / "images" / "6.jpg", gqa.folder / "images" / "2.jpg")
    for name in ("train_questions.json", "val_questions.json"):
        gqa.write(name, gqa.read(name) | {"leak": gqa.question(6)})
    gqa.write("objects.json", [{"image_id": n, "objects": []} for n in range(1, 7)])
    genome = VisualGenomeFiles(objects=gqa.folder / "objects.json")
    runner = Runner(
        gqa.recipe({"held_out": tmp_path / "held.txt", "visual_genome": genome}), tmp_path
    )
    output, vocabulary = (state.output for state in runner.run(until="vocabulary"))
    assert (
        images_of(output, "graphs/gqa") == images_of(output, "graphs/visual-genome") == ["3", "4"]
    )
    assert images_of(output, "questions/train", Question) == ["3", "4"]
    assert images_of(output, "questions/val", Question) == ["5"]
    assert [i.image_id for i in output.records("images", ImageRecord) if not i.held_out] == [
        "3",
        "4",
    ]
    assert sorted(r.record for r in output.records("rejects", Reject)) == [
        "01",
        "02",
        "leak",
        "leak",
    ]
    learned = "".join(path.read_text() for path in vocabulary.folder.glob("[vo]*.json"))
    assert set(re.findall(r"(?:thing|color)(\d)", learned)) == {"3", "4"}


def test_bad_records_are_rejected_with_reasons_until_there_are_too_many(gqa, tmp_path):
    (gqa.folder / "images" / "9.jpg").touch()
    gqa.write("train_questions.json", gqa.read("train_questions.json") | {"x": {"question": "?"}})
    with pytest.raises(InputError, match=r"ingest: rejected 1 of 7 \w+, more than"):
        ingest(gqa.recipe(), tmp_path)
    output = ingest(gqa.recipe({"max_reject_share": 0.2}), tmp_path)
    assert [(r.source, r.record, r.reason) for r in output.records("rejects", Reject)] == [
        ("9.jpg", "9", "empty image file"),
        ("train_questions.json", "x", "malformed record"),
    ]
    counts = output.manifest.counts
    assert [counts[f"questions {fate}"] for fate in ("read", "kept", "rejected")] == [7, 6, 1]


def test_a_question_in_two_files_is_an_error(gqa, tmp_path):
    gqa.write("train_more_questions.json", {"03": gqa.question(1)})
    with pytest.raises(InputError, match=r"gqa\.train: the key '03' occurs twice"):
        ingest(gqa.recipe(), tmp_path)


@pytest.mark.parametrize(
    "text",
    ['["1", "2"]', "[\n  1,\n  2\n]", "1,\n2", "1 cat\n2", "1,2", "1.0\n2.0\n", "other", ""],
)
def test_a_held_out_list_that_would_hold_too_few_out_is_refused(gqa, tmp_path, text):
    (tmp_path / "held.txt").write_text(text)
    with pytest.raises(InputError, match=r"held\.txt: .*write one id a line"):
        ingest(gqa.recipe({"held_out": tmp_path / "held.txt"}), tmp_path / "run")


def test_an_impossible_size_or_number_of_objects_is_a_reject(gqa, tmp_path):
    graphs = gqa.read("train_sceneGraphs.json")
    graphs["2"]["width"] = 10**30
    gqa.write("train_sceneGraphs.json", graphs)
    gqa.write("objects.json", [{"image_id": n, "objects": [{}] * n} for n in (1, 5001)])
    genome = VisualGenomeFiles(objects=gqa.folder / "objects.json")
    output = ingest(gqa.recipe({"visual_genome": genome, "max_reject_share": 1}), tmp_path / "run")
    rejects = [r for r in output.records("rejects", Reject) if r.reason == "malformed record"]
    assert [r.record for r in rejects] == ["record 2", "2"]


def ingested(recipe, folder):
    return Runner(recipe, folder).run(until="ingest")[0].output


def test_the_ids_of_a_held_out_list_are_counted(gqa, tmp_path):
    (tmp_path / "held.txt").write_text("1.jpg\n2\nelsewhere")
    figures = ingested(
        gqa.recipe({"held_out": tmp_path / "held.txt"}), tmp_path / "run"
    ).manifest.figures
    assert (figures["listed as held out"], figures["of those found"]) == (3, 2)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("scale", [1, 2])
def test_boxes_stay_on_their_pixels_in_turned_and_resized_copies(gqa, tmp_path, orientation, scale):
    pixels, exif = np.zeros((30 * scale, 40 * scale), np.uint8), Image.Exif()
    pixels[2 * scale : 12 * scale, scale : 11 * scale], exif[274] = 255, orientation
    Image.fromarray(pixels).save(path := gqa.folder / "images/1.jpg", "PNG", exif=exif)
    graphs = ingested(gqa.recipe(), tmp_path / "run").records("graphs/gqa", SceneGraph)
    [box] = [each.box for graph in graphs for each in graph.objects if each.name == "thing1"]
    assert box == ImageOps.exif_transpose(Image.open(path)).getbbox()


def test_stretched_copies_are_refused(gqa, tmp_path):
    for path in (gqa.folder / "images").iterdir():
        Image.open(path).resize((224, 224)).save(path)
    with pytest.raises(InputError, match="drawn on an image of another shape"):
        ingested(gqa.recipe(), tmp_path / "run")


def test_a_broken_link_or_a_stray_file_beside_the_images_is_counted(gqa, tmp_path):
    (gqa.folder / "images/7.jpg").symlink_to("nowhere")
    (gqa.folder / "images/8.heic").touch()
    figures = ingested(gqa.recipe({"max_reject_share": 0.5}), tmp_path / "run").manifest.figures
    assert (figures["images"], figures["rejects"], figures["skipped: .heic files"]) == (6, 1, 1)
