"""Feature files as others write them, and as their loaders read ours."""

import base64
import json
import os
import shutil
import tarfile

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.features.exporting import export_store
from scenemill.pipelines.features.importing import ImportOptions, import_features
from scenemill.schema.errors import InputError
from scenemill.sources.features.number_types import float_type
from scenemill.store.scenes import SceneStore

from .files import IMAGES, assert_holds_features, image, imported, write_source, write_tsv


def figures_of(source, out, **options):
    return import_features(source, out, ImportOptions(**options), Execution())


@pytest.mark.parametrize("floats", ["f2", "f8"])
def test_other_number_types_are_read_as_they_are(tmp_path, lists, floats):
    row = image("1", 4, size=64)
    row["boxes"] = row["boxes"].round()
    other = {name: row[name].astype(floats) for name in ("features", "class_scores")}
    other |= {"classes": row["classes"].astype("i4"), "width": "640.0"}
    other["boxes"] = row["boxes"].astype("i8" if floats == "f2" else "f8")
    scene = imported(
        write_tsv(tmp_path / "f.tsv", [row | other]), tmp_path / "s", vocabulary=lists
    )["1"]
    np.testing.assert_array_equal(scene.features, other["features"], strict=True)
    np.testing.assert_array_equal(scene.boxes, row["boxes"])
    np.testing.assert_array_equal(scene.likeliest["class_ids"], row["classes"])
    np.testing.assert_allclose(scene.scores, row["class_scores"], atol=1e-3)


@given(
    st.integers(0, 999),
    st.sampled_from(["signed", "relu", "uniform", "probabilities"]),
    st.sampled_from(["<f2", "<f4", "<f8"]),
    st.sampled_from(["<f2", "<f4", "<f8"]),
)
def test_the_type_of_floats_is_told_from_their_bytes(seed, kind, computed, stored):
    random = np.random.default_rng(seed)
    normal = random.normal(size=(8, 256)) * 10 ** random.uniform(-1, 1.5)
    numbers = {
        "signed": normal,
        "relu": normal.clip(0),
        "uniform": random.uniform(0, 5, normal.shape),
        "probabilities": random.dirichlet(np.full(256, 0.2), 8),
    }[kind]
    assert float_type(numbers.astype(computed).astype(stored).tobytes()) == stored


def test_shares_become_pixels_and_ids_lose_their_trimmings(tmp_path):
    spellings = ["b'1'", '"2"', "/data/images/3.JPG", "4.0", "007", "a.b"]
    rows = [image(key, 1) | {"boxes": np.float32([[0, 0, 0.5, 1]])} for key in spellings]
    figures = figures_of(write_tsv(tmp_path / "f.tsv", rows), tmp_path / "store")
    store = SceneStore(tmp_path / "store")
    assert sorted(store) == ["007", "1", "2", "3", "4", "a.b"]
    assert store["1"].boxes.tolist() == [[0, 0, 320, 481]]
    assert sorted(count for name, count in figures.items() if name.startswith("mended")) == [4, 6]


def test_a_list_that_names_the_background_shifts_nothing(tmp_path, lists):
    source = write_tsv(tmp_path / "f.tsv", [image("1", 3) | {"classes": np.array([1, 0, 1])}])
    assert "--vocabulary" in figures_of(source, tmp_path / "plain")["labels"]
    (lists / "objects_vocab.txt").write_text("__background__\ncat\ndog\nbag")
    assert (
        figures_of(source, tmp_path / "store", vocabulary=lists)["commonest labels"] == "dog, cat"
    )
    with h5py.File(write_source(tmp_path / "cco", "cco") / "sgg.h5", "r+") as file:
        file["all_scores"] = np.pad(file.pop("all_scores"), ((0, 0), (0, 0), (1, 0)))
    with pytest.raises(InputError, match="have 4 columns, but"):
        imported(tmp_path / "cco", tmp_path / "wider", vocabulary=lists)


def test_each_index_keeps_its_own_files(tmp_path):
    for name, scale in {"a": 1, "b": 2}.items():
        folder = write_source(tmp_path / name, "gqa")
        index = json.loads((folder / "gqa_objects_info.json").read_text())
        (folder / "gqa_objects_info.json").write_text(
            json.dumps({name + k: v for k, v in index.items()})
        )
        for path in folder.glob("*.h5"):
            with h5py.File(path, "r+") as file:
                file["features"][:] *= scale
        shutil.make_archive(tmp_path / "zips" / name, "zip", folder)
    rows = [
        row | {"id": name + row["id"], "features": scale * row["features"]}
        for name, scale in {"a": 1, "b": 2}.items()
        for row in IMAGES
    ]
    assert_holds_features(imported(tmp_path / "zips", tmp_path / "store"), rows)


def test_rows_that_the_index_leaves_out_are_counted(tmp_path):
    index = write_source(tmp_path / "source", "merged") / "gqa_objects_merged_info.json"
    index.write_text(json.dumps(dict(list(json.loads(index.read_text()).items())[:3])))
    figures = figures_of(index.parent, tmp_path / "store")
    assert (figures["used"], figures["skipped"]) == (3, 2)


def test_a_zip_that_was_not_unpacked_is_read_beside_one_that_was(tmp_path):
    (folder := tmp_path / "source").mkdir()
    for name, rows in {"train": IMAGES[:3], "val": IMAGES[3:]}.items():
        with tarfile.open(folder / f"{name}.tgz", "w:gz") as tar:
            tar.add(write_tsv(folder / f"{name}.tsv", rows), f"features/{name}.tsv")
    (folder / "val.tsv").unlink()
    assert figures_of(folder, tmp_path / "store")["skipped"] == 1
    assert_holds_features(SceneStore(tmp_path / "store"))


def test_a_source_is_known_by_its_content(tmp_path):
    imported(path := write_tsv(tmp_path / "f.tsv"), tmp_path / "store")
    os.utime(path, (1, 1))
    assert_holds_features(imported(path, tmp_path / "store"))
    write_tsv(path, [row | {"features": -row["features"]} for row in IMAGES])
    os.utime(path, (1, 1))
    with pytest.raises(InputError, match="differs in its inputs"):
        imported(path, tmp_path / "store")


@pytest.mark.parametrize(
    "layout", ["lxmert", "bottom-up", "npz", "mcan", "openvqa", "oscar", "gqa"]
)
def test_an_export_comes_back_whatever_its_ids(tmp_path, layout):
    rows = [image("Screenshot at 9.41\u202fAM", 6), image("clip/1", 2)]
    imported(write_tsv(tmp_path / "f.tsv", rows, "bottom-up"), tmp_path / "store")
    export_store(tmp_path / "store", layout, out := tmp_path / "out")
    assert_holds_features(back := imported(out, tmp_path / "back"), rows)
    assert back["clip/1"].scores.tolist() == [1, 1]


def test_mcan_and_openvqa_get_their_own_shapes_and_keys(tmp_path):
    imported(write_tsv(tmp_path / "f.tsv"), tmp_path / "store")
    assert "'n9'" in export_store(tmp_path / "store", "mcan", tmp_path / "mcan")["ids"]
    assert "ids" not in export_store(tmp_path / "store", "openvqa", tmp_path / "openvqa")
    mcan, openvqa = (np.load(tmp_path / name / "n9.npz") for name in ("mcan", "openvqa"))
    np.testing.assert_array_equal([mcan["x"].T, openvqa["x"]], [IMAGES[0]["features"]] * 2)
    assert (mcan["image_w"], mcan["image_h"]) == (openvqa["width"], openvqa["height"]) == (640, 483)


def test_oscar_gets_placed_features_labels_and_offsets(tmp_path, lists):
    store = imported(write_tsv(tmp_path / "f.tsv"), tmp_path / "store", vocabulary=lists)
    export_store(store.folder, "oscar", out := tmp_path / "oscar")

    def second_row(name):
        start = int((out / f"{name}.lineidx").read_text().split()[1])
        key, value = (out / f"{name}.tsv").read_bytes()[start:].split(b"\n")[0].split(b"\t")
        assert key == b"007"
        return json.loads(value)

    row, shares = IMAGES[1], IMAGES[1]["boxes"][0] / ([640, 481] * 2)
    placed = np.frombuffer(base64.b64decode(second_row("feature")["features"]), np.float32)
    np.testing.assert_allclose(
        placed, [*row["features"][0], *shares, *(shares[2:] - shares[:2])], 1e-5
    )
    assert (second_row("label")[0]["class"],) == store["007"].labels
    back = imported(out, tmp_path / "back", vocabulary=lists)
    for key, scene in store.items():
        np.testing.assert_array_equal(back[key].vectors, scene.vectors)
    assert imported(out / "feature.tsv", tmp_path / "visual")["12"].labels == store["12"].labels


def encoded(array):
    return base64.b64encode(np.float32(array).tobytes()).decode()


@pytest.mark.parametrize("form", ["download", "extractor"])
def test_vinvls_other_files(tmp_path, form):
    lines = {"features": [], "predictions": [], "hw": []}
    for row in IMAGES:
        shares = row["boxes"] / ([row["width"], row["height"]] * 2)
        placed = np.hstack([row["features"], shares, shares[:, 2:] - shares[:, :2]])
        objects = [
            {"class": "Cup", "conf": 0.5, "rect": box, "attributes": ["red"]}
            for box in row["boxes"].tolist()
        ]
        if form == "download":
            lines["features"].append(f"{row['id']}\t{row['count']}\t{encoded(placed)}")
            value = {"image_h": row["height"], "image_w": row["width"], "objects": objects}
        else:
            lines["hw"].append(
                f"{row['id']}\t{json.dumps([{'height': row['height'], 'width': 640}])}"
            )
            value = {
                "objects": [
                    o | {"feature": encoded(f)}
                    for o, f in zip(objects, row["features"], strict=True)
                ]
            }
        lines["predictions"].insert(0, f"{row['id']}\t{json.dumps(value)}")
    (tmp_path / "vinvl").mkdir()
    for name in filter(lines.get, lines):
        (tmp_path / f"vinvl/{name}.tsv").write_text("\r\n".join(lines[name]), encoding="utf-8-sig")
    packed = tmp_path / shutil.make_archive(tmp_path / "all", "zip", tmp_path / "vinvl")
    for number, source in enumerate([tmp_path / "vinvl", packed]):
        assert_holds_features(store := imported(source, tmp_path / str(number)))
        assert (store["007"].labels, store["007"].attributes) == (("cup",), ("red",))


def test_an_export_keeps_ids_within_the_lists_and_says_what_it_lacks(tmp_path, lists):
    folder = write_source(tmp_path / "source", "cco")
    with h5py.File(folder / "sgg.h5", "r+") as file:  # with the reserved columns, UNKNOWN likeliest
        scores = file.pop("all_scores")[:]
        file["all_scores"] = np.concatenate(
            [scores / 4, np.zeros_like(scores[..., :2]) + np.float32([0, 0.75])], 2
        )
    imported(folder, tmp_path / "store", vocabulary=lists, top_k=4)
    figures = export_store(tmp_path / "store", "lxmert", tmp_path / "out.tsv")
    assert "symbolic vectors" in figures["features"] and "likeliest labels" in figures["not_kept"]
    back = figures_of(tmp_path / "out.tsv", tmp_path / "back", vocabulary=lists)
    assert "one class and one attribute" in back["vectors"]
    ids = SceneStore(tmp_path / "back")["12"].likeliest["class_ids"]
    np.testing.assert_array_equal(ids, IMAGES[3]["all_scores"].argmax(1))


def test_parquet_has_no_float16_which_spark_cannot_open(trained_run, tmp_path):
    store = trained_run.folder / "outputs/scenes"
    export_store(store, "parquet", tmp_path / "all.parquet")
    for table in map(pq.read_table, (store / "parquet", tmp_path / "all.parquet")):
        assert table.schema.field("vector").type.value_type == pa.float32()
        assert "halffloat" not in str(table.schema)
