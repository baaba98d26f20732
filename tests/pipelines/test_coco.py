"""Data sets and boxes in COCO's format, and labels that stay as they were written."""

import json
import shutil

import pytest
from small_detector import BY_TWO, SMALL, draw, make_detector

from scenemill import InputError, extract
from scenemill.featurize.detector.folder import WEIGHTS, read_vocabulary
from scenemill.pipelines.run.scheduler import Runner
from scenemill.recipe import Recipe, load_recipe
from scenemill.schema.graph import SceneGraph
from scenemill.sources.discovery import find_coco
from scenemill.sources.settings import DataSettings

NAMES = ["red blood cell", "white blood cell", "CD4 Cells"]
TRAINING = {"architecture": SMALL, "pretrained": "", "steps": 3, "regions_per_image": 8}


def write_coco(path, file_names, changes=({}, {}, {})):
    images = [
        {"id": n, "file_name": name, "width": 40, "height": 30} for n, name in enumerate(file_names)
    ]
    annotations = [
        {"id": 1, "image_id": image["id"], "category_id": n, "bbox": [10 * n, 2, 9, 20]} | change
        for image in images
        for n, change in enumerate(changes)
    ]
    categories = [{"id": n, "name": name} for n, name in enumerate(NAMES)]
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    path.write_text(json.dumps(content, indent=1), encoding="utf-8-sig", newline="\r\n")
    return path


def test_init_audit_and_run_keep_ones_own_labels(scenemill, tmp_path):
    for split, names in {"train2017": "abc", "val2017": "d"}.items():
        files = [draw(tmp_path / "own" / split / f"{name}.jpg").name for name in names]
        changes = [{"attributes": ["Round"]}, {"attributes": {"occluded": True, "x": False}}, {}]
        write_coco(
            tmp_path / f"own/annotations/instances_{split}.json",
            files,
            [*changes, {"iscrowd": 1, "category_id": 0}],
        )
    write_coco(tmp_path / "own/annotations/person_keypoints_train2017.json", files)
    printed = scenemill("init", "--coco", "own", "--out", "r.toml", cwd=tmp_path)
    assert "Files skipped: 1 (person_keypoints_train2017.json)" in printed
    report = json.loads(scenemill("audit", tmp_path / "own", "--json"))
    assert report["counts"]["objects"] == {
        "read": 16,
        "kept": 12,
        "merged": 0,
        "withheld": 4,
        "rejected": 0,
    }
    assert report["tables"] == {"images": 4, "graphs/coco": 3, "held_out_graphs/coco": 1}
    recipe = load_recipe(tmp_path / "r.toml")
    recipe = Recipe(
        data=recipe.data, vocabulary=recipe.vocabulary, detector=TRAINING, scenes=BY_TWO
    )
    Runner(recipe, tmp_path / "run").run(until="detector")
    vocabulary = read_vocabulary(tmp_path / "run/outputs/detector")
    assert sorted(vocabulary.classes.names[2:]) == sorted(NAMES)
    assert vocabulary.attributes.names[2:] == ("Round", "occluded")


def test_audit_reads_a_file_and_finds_its_defects(scenemill, tmp_path):
    changes = [
        {"bbox": [1, 1, 0, 5]},
        {"category_id": 9},
        {"bbox": [35, 1, 20, 5], "category_id": 0},
        {"image_id": 7},
    ]
    path = write_coco(tmp_path / "notes.json", ["a.jpg"], changes)
    report = json.loads(scenemill("audit", path, "--json"))
    assert report["defects"].keys() >= {"empty box", "object without a name", "box past the edge"}
    assert report["skipped"] == {"annotations of images that the file does not list": 1}


@pytest.mark.parametrize("packed", [False, True])
def test_splits_whose_files_share_their_names_are_kept_apart(tmp_path, packed):
    for seed, split in enumerate(["train", "valid"]):
        draw(tmp_path / "own" / split / "1.jpg", seed, (40 + 40 * seed, 30 + 30 * seed))
        write_coco(tmp_path / "own" / split / "_annotations.coco.json", ["1.jpg"])
    source = tmp_path / "own"
    source = (
        source.with_name(shutil.make_archive(source, "zip", source).rpartition("/")[2])
        if packed
        else source
    )
    [state] = Runner(Recipe(data=DataSettings(coco=find_coco(source))), tmp_path / "run").run(
        "ingest"
    )
    [train], [val] = (
        state.output.records(f"{t}/coco", SceneGraph) for t in ("graphs", "held_out_graphs")
    )
    assert (train.image_id, train.objects[0].box) == ("train/1", (0, 2, 9, 22))
    assert (val.image_id, val.objects[0].box) == ("valid/1", (0, 4, 18, 44))


def test_graphs_train_the_same_detector_in_either_format(gqa, tmp_path):
    shutil.copytree(gqa.folder / "images", tmp_path / "own/images")
    for split in ("train", "val"):
        graphs = gqa.read(f"{split}_sceneGraphs.json")
        objects = [
            (key, each) for key, graph in graphs.items() for each in graph["objects"].values()
        ]
        content = {
            "images": [
                {"id": key, "file_name": f"{key}.jpg", "width": 40, "height": 30} for key in graphs
            ],
            "categories": [{"id": each["name"], "name": each["name"]} for _, each in objects],
            "annotations": [
                {"image_id": key, "category_id": each["name"], "bbox": [each[n] for n in "xywh"]}
                | {"attributes": each.get("attributes")}
                for key, each in reversed(objects)
            ],
        }
        (tmp_path / f"own/{split}.json").write_text(json.dumps(content))
    data = {"gqa": gqa.recipe().data, "coco": DataSettings(coco=find_coco(tmp_path / "own"))}
    for name, files in data.items():
        Runner(Recipe(data=files, detector=TRAINING, scenes=BY_TWO), tmp_path / name).run(
            "detector"
        )
    assert (
        len({(tmp_path / name / "outputs/detector" / WEIGHTS).read_bytes() for name in data}) == 1
    )


def test_a_coco_file_gives_the_boxes_to_extract(tmp_path):
    for name, size in {"a": (40, 30), "twice": (80, 60), "square": (30, 30)}.items():
        draw(tmp_path / f"photos/{name}.jpg", size=size)
    boxes = write_coco(
        tmp_path / "b.json", ["a.jpg", "x/twice.jpg", "square.jpg"], [{}, {"iscrowd": 1}]
    )
    options = {"detector": make_detector(tmp_path / "detector"), "settings": BY_TWO, "boxes": boxes}
    store = extract(tmp_path / "photos", tmp_path / "store", **options)
    found = {key: scene.boxes.tolist() for key, scene in store.items()}
    assert found == {"a": [[0, 2, 9, 22]], "twice": [[0, 4, 18, 44]]}
    figures = store.dataset.manifest.figures
    assert (
        figures["rejected: boxes drawn on an image of another shape"],
        figures["crowds left out"],
    ) == (1, 3)
    write_coco(boxes, ["a.jpg"], [{"bbox": [1, 2, 9, 20]}])
    with pytest.raises(InputError, match="other bytes or boxes"):
        extract(tmp_path / "photos/a.jpg", tmp_path / "store", **options)


def test_audit_and_run_say_what_lemmas_join(gqa, scenemill, tmp_path):
    graphs = gqa.read("train_sceneGraphs.json")
    for key, name in zip("123", [*NAMES[:2], NAMES[0]], strict=True):
        graphs[key]["objects"]["1"]["name"] = name
    gqa.write("train_sceneGraphs.json", graphs)
    said = "2 into 1, such as blood cell = red blood cell + white blood cell"
    assert said in scenemill("audit", gqa.folder)
    figures = Runner(gqa.recipe(), tmp_path / "run").run("vocabulary")[-1].output.manifest.figures
    assert figures["names joined by lemmas"] == said
