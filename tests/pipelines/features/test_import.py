import codecs
import gzip
import json
import shutil
import zipfile

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scenemill.pipelines.features import shards as feature_shards
from scenemill.schema.errors import InputError, Reject
from scenemill.sources.features import source
from scenemill.sources.features.layouts import open_features

from .files import IMAGES, assert_holds_features, image, imported, line, write_source, write_tsv

pytestmark = pytest.mark.usefixtures("small_parts")
LAYOUTS = ["gqa", "merged", "cco", "bottom-up", "lxmert", "npz"]


def rejects(store):
    return [(r.record, r.reason) for r in store.dataset.records("rejects", Reject)]


@pytest.mark.parametrize("packing", ["plain", "gzip", "zip"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_told_and_read(tmp_path, layout, packing):
    path = write_source(tmp_path / "source", layout)
    if packing == "zip":
        path = path.with_name(shutil.make_archive(path, "zip", tmp_path, "source").split("/")[-1])
    elif packing == "gzip":
        for file in list(path.iterdir()):
            file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
            file.unlink()
    assert open_features(path).layout == layout.replace("merged", "gqa")
    assert_holds_features(imported(path, tmp_path / "store"))


@pytest.mark.parametrize("name", ["gqa_objects_10.h5", "gqa_objects_info.json"])
def test_one_of_gqas_files_stands_for_all(tmp_path, name):
    folder = write_source(tmp_path / "source", "gqa")
    (folder / "gqa_spatial_2.h5").write_bytes(b"other features")
    assert_holds_features(imported(folder / name, tmp_path / "store"))


def test_detections_become_symbolic_scenes(tmp_path, lists):
    row = image("1", 2) | {"classes": np.array([0, 2]), "attributes": np.array([1, 0])}
    row |= {"class_scores": np.float32([0.5, 0.25]), "attribute_scores": np.float32([0.75, 1])}
    store = imported(write_tsv(tmp_path / "f.tsv", [row]), tmp_path / "store", vocabulary=lists)
    assert (store.layout.kind, store.layout.size) == ("symbolic", 9)
    assert store["1"].vectors.tolist() == [
        [0.5, 0, 0, 0, 0, 0, 0.75, 0, 0],
        [0, 0, 0.25, 0, 0, 1, 0, 0, 0],
    ]
    assert store["1"].scores.tolist() == [0.5, 0.25]
    table = pq.read_table(tmp_path / "store" / "parquet").to_pydict()
    assert (table["class_name"], table["attribute_name"]) == (["cat", "bag"], ["tall", "red"])


def test_ccos_logits_become_distributions_after_the_classes(tmp_path, lists):
    folder = write_source(tmp_path / "source", "cco")
    dense = imported(folder, tmp_path / "dense", vocabulary=lists)["n9"].vectors
    weights = np.exp(IMAGES[0]["logits"])
    np.testing.assert_array_equal(dense[:, :3], IMAGES[0]["all_scores"])
    np.testing.assert_allclose(dense[:, 5:7], weights / weights.sum(1, keepdims=True), 1e-6)
    top = imported(folder, tmp_path / "top", vocabulary=lists, top_k=1)["n9"].vectors
    np.testing.assert_array_equal(
        top[:, :5], dense[:, :5] * (dense[:, :5].max(1) == dense[:, :5].T).T
    )
    (lists / "objects_vocab.txt").write_text("cat\ndog\nbag\nhat")
    with pytest.raises(InputError, match="class distributions have 3 columns"):
        imported(folder, tmp_path / "other", vocabulary=lists)


@settings(max_examples=25)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=8), st.integers(1, 900), st.booleans())
def test_spans_hold_every_line_once_and_in_order(tmp_path_factory, counts, size, packed):
    content = b"".join(line(image(str(n), count)) for n, count in enumerate(counts))
    path = tmp_path_factory.mktemp("spans") / ("f.tsv.gz" if packed else "f.tsv")
    path.write_bytes(gzip.compress(content) if packed else content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "PART_BYTES", size)
        found = [each for part in open_features(path).parts() for each in part()]
    assert [(int(each.image_id), len(each.arrays["boxes"])) for each in found] == [
        *enumerate(counts)
    ]


def test_workers_and_a_gzipped_stream_write_the_same_files(tmp_path, monkeypatch, lists):
    monkeypatch.setattr(feature_shards, "_PARTS_A_SECOND", 0.1)
    plain, packed = write_tsv(tmp_path / "f.tsv"), tmp_path / "f.tsv.gz"
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    first = imported(plain, tmp_path / "a", vocabulary=lists).dataset
    assert len(first.paths("hdf5", ".h5")) > 1
    assert first.digest() == imported(packed, tmp_path / "b", vocabulary=lists).dataset.digest()


def test_a_bom_blank_lines_and_no_last_newline_change_nothing(tmp_path):
    lines = [line(row, newline=b"\r\n\r\n") for row in IMAGES]
    (tmp_path / "f").write_bytes(codecs.BOM_UTF8 + b"".join(lines).rstrip())
    store = imported(tmp_path / "f", tmp_path / "store")
    assert_holds_features(store)
    assert rejects(store) == []


BAD = image("bad", 2)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"bad\t1\t2\n", "the wrong number of columns"),
        (line(BAD)[:-7] + b"\n", "an array that is cut short or not base64"),
        (line(BAD)[:-1] + b"\tmore\n", "an array that is cut short or not base64"),
        (line(BAD | {"width": "wide"}), "a size that is not a whole number"),
        (line(BAD | {"width": 0}), "an impossible image size"),
        (line(BAD | {"count": 3}), source.MISMATCH),
        (line(BAD | {"count": -1}), source.MISMATCH),
        (line(BAD | {"classes": np.array([1, 1, 1])}), source.MISMATCH),
        (line(BAD | {"features": BAD["features"] * np.float32("nan")}), "not finite"),
        (line(image("bad", 2, size=0)), "boxes without features"),
        (line(image("bad", 2, size=5)), "arrays unlike the first image's"),
        (line(BAD | {"classes": np.array([1, 5])}), "an id that the vocabulary lacks"),
        (line(BAD | {"boxes": np.float32([[300, 200, 50, 40]] * 2)}), "not left, top, right"),
        (line(BAD | {"boxes": np.float32([[0, 0, 1000, 750]] * 2)}), "far outside"),
        (line(BAD | {"class_scores": np.float32([90, 80])}), "confidences outside 0 to 1"),
        (line(BAD | {"attributes": np.array([-1, 0])}), "an id that the vocabulary lacks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_row_is_rejected_with_its_reason(tmp_path, lists, text, reason):
    lines = list(map(line, IMAGES))
    (tmp_path / "f.tsv").write_bytes(b"".join([*lines[:2], text, *lines[2:]]))
    arguments = (tmp_path / "f.tsv", tmp_path / "store")
    with pytest.raises(InputError, match=f"rejected 1 of 6 images.*{reason}"):
        imported(*arguments, vocabulary=lists, kind="visual")
    store = imported(*arguments, vocabulary=lists, kind="visual", max_reject_share=0.2)
    assert_holds_features(store)
    assert [record for record, _ in rejects(store)] == ["bad"]


def test_of_repeated_ids_the_first_is_kept_whichever_shard_has_the_others(tmp_path):
    rows = [IMAGES[0], image("n9", 1), *IMAGES[1:], *(image("007", n) for n in (5, 6, 7))]
    store = imported(write_tsv(tmp_path / "f.tsv", rows), tmp_path / "store", max_reject_share=1)
    assert_holds_features(store)
    assert sorted(record for record, _ in rejects(store)) == ["007"] * 3 + ["n9"]
    assert store.dataset.manifest.counts["images read"] == 9


def test_bad_npz_files_are_rejects_and_transposed_ones_are_read(tmp_path):
    folder = write_source(tmp_path / "source", "npz")
    row, sizes = image("t", 2), {"num_bbox": 2, "image_w": 640, "image_h": 482}
    np.savez(folder / "t.npz", x=row["features"].T, bbox=row["boxes"], **sizes)
    np.savez(folder / "pickled.npz", x=row["features"].astype(object), bbox=row["boxes"], **sizes)
    np.savez(folder / "boxless.npz", x=row["features"], **sizes)
    (folder / "empty.npz").touch()
    store = imported(folder, tmp_path / "store", max_reject_share=1)
    assert_holds_features(store, [*IMAGES, row])
    assert [record for record, _ in rejects(store)] == ["boxless", "empty", "pickled"]


def test_an_index_that_points_outside_the_arrays(tmp_path):
    index = write_source(tmp_path / "source", "gqa") / "gqa_objects_info.json"
    entries = json.loads(index.read_text())
    entries["n9"]["objectsNum"], entries["3"]["idx"] = 6, -1
    index.write_text(json.dumps(entries))
    store = imported(index, tmp_path / "store", max_reject_share=1)
    assert_holds_features(store, IMAGES[1:4])
    assert {reason for _, reason in rejects(store)} == {"a place outside the arrays"}
    index.with_name("gqa_objects_10.h5").unlink()
    with pytest.raises(InputError, match=r"12 is in a file named \*_10.h5"):
        open_features(index)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("f.tsv", b"", {}, "not a feature file"),
        ("f.tsv", b"a,b,c\n", {}, "not a feature file"),
        ("f.tsv", line(BAD | {"count": 9}), {}, "no image that can be read; 'bad' has arrays"),
        ("f.tsv.gz", gzip.compress(line(BAD))[:-20], {}, "cannot be unpacked"),
        ("f.h5", b"\x89HDF", {}, "needs one index"),
        ("f.tsv", line(BAD), {"kind": "symbolic"}, "need the vocabulary"),
        ("f.tsv", line(BAD, "bottom-up"), {"kind": "symbolic"}, "has no detections"),
        ("f.tsv", line(BAD), {"top_k": 3}, "only symbolic scenes"),
    ],
    ids=range(8),
)
def test_what_cannot_be_imported_leaves_nothing(tmp_path, name, content, options, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        imported(tmp_path / name, tmp_path / "store", **options)
    assert not (tmp_path / "store").exists()


def test_a_rerun_writes_only_what_is_missing_or_damaged(tmp_path):
    path = write_tsv(tmp_path / "f.tsv")
    kept, *_, damaged = imported(path, tmp_path / "store").dataset.paths("hdf5", ".h5")
    before, content = kept.stat(), damaged.read_bytes()
    damaged.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    assert_holds_features(imported(path, tmp_path / "store"))
    assert (kept.stat().st_ino, damaged.read_bytes()) == (before.st_ino, content)


def test_nothing_else_is_overwritten(tmp_path, lists):
    path = write_tsv(tmp_path / "f.tsv")
    store = imported(path, tmp_path / "store")
    with pytest.raises(InputError, match="differs in its inputs or options"):
        imported(path, tmp_path / "store", vocabulary=lists)
    with pytest.raises(InputError, match="differs in its inputs or options"):
        imported(write_tsv(path, IMAGES[:2]), tmp_path / "store")
    for taken, cause in ((lists, "already holds something else"), (path, "holds the input")):
        with pytest.raises(InputError, match=cause):
            imported(path, taken)
    assert_holds_features(store)


def test_a_folder_of_zips_is_read_as_lxmerts_downloads_are(tmp_path):
    for name, rows in {"train": IMAGES[:3], "testdev": IMAGES[3:]}.items():
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr(f"features/{name}.tsv", b"".join(map(line, rows)))
    assert_holds_features(imported(tmp_path, tmp_path / "store"))


def test_class_scores_that_are_logits_make_no_symbolic_scene(tmp_path, lists):
    folder = write_source(tmp_path / "source", "cco")
    with h5py.File(folder / "sgg.h5", "r+") as file:
        file["all_scores"][1, 0] = [-3, 0.5, -1]
    store = imported(folder, tmp_path / "store", vocabulary=lists, max_reject_share=1)
    assert rejects(store) == [("007", "class scores that are not probabilities")]


def test_an_image_that_declares_huge_arrays_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "sgg.h5", "w") as file:
        for name, size in {"features": 2048, "bboxes": 4}.items():
            file.create_dataset(name, (1, 10**9, size), "f4", chunks=(1, 1, size))
    entry = {"width": 1, "height": 1, "objectsNum": 10**9, "index": 0}
    (tmp_path / "sgg_info.json").write_text(json.dumps({"1": entry}))
    sizes = {"bbox": np.zeros((1, 4)), "num_bbox": 1, "image_w": 1, "image_h": 1}
    np.savez_compressed(tmp_path / "1.npz", x=np.zeros((1, 2**23 + 1)), **sizes)
    for name in ("sgg.h5", "1.npz"):
        with pytest.raises(InputError, match="more than 64 MB for one image"):
            imported(tmp_path / name, tmp_path / "store")


def test_an_endless_line_or_a_flood_of_bad_ones_ends_the_import(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_IMAGE_BYTES", 1000)
    monkeypatch.setattr(feature_shards, "_MOST_REJECTS", 5)
    for name, rest, cause in [("a", b"A" * 2000, "line around byte"), ("b", b"x\n" * 6, "over 5")]:
        (tmp_path / name).write_bytes(line(IMAGES[1]) + rest)
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            imported(tmp_path / name, tmp_path / f"store-{name}")
