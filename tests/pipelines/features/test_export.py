import gzip
import json
import subprocess
import sys

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

from scenemill.io.paths import as_path
from scenemill.pipelines.features.exporting import export_store
from scenemill.schema.errors import InputError
from scenemill.store.scenes import single_file

from .files import IMAGES, assert_holds_features, image, imported, line, write_source, write_tsv

pytestmark = pytest.mark.usefixtures("small_parts")
FULL_DISK = """
import resource
from scenemill.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
main()
"""


@pytest.fixture
def symbolic(tmp_path, lists):
    return imported(write_tsv(tmp_path / "f.tsv"), tmp_path / "store", vocabulary=lists)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("layout", ["lxmert", "bottom-up"])
def test_a_tsv_comes_back_bit_for_bit(tmp_path, lists, layout, labelled, newline):
    path = write_tsv(tmp_path / "f.tsv", [image("none", 0), *IMAGES], layout, newline)
    store = imported(path, tmp_path / "store", vocabulary=lists if labelled else None)
    export_store(store.folder, layout, tmp_path / "back.tsv")
    export_store(store.folder, layout, tmp_path / "back.tsv.gz")
    assert (tmp_path / "back.tsv").read_bytes() == path.read_bytes()
    assert gzip.decompress((tmp_path / "back.tsv.gz").read_bytes()) == path.read_bytes()


@pytest.mark.parametrize("layout", ["gqa", "cco", "bottom-up", "lxmert", "npz"])
def test_features_survive_every_layout(tmp_path, lists, layout):
    rows = [*IMAGES, image("none", 0)]
    store = imported(write_tsv(tmp_path / "f.tsv", rows), tmp_path / "store", vocabulary=lists)
    export_store(store.folder, layout, tmp_path / "out")
    assert_holds_features(imported(tmp_path / "out", tmp_path / "again"), rows)


def test_gqas_layout_is_padded_with_zeros_to_100_boxes(tmp_path, symbolic):
    export_store(symbolic.folder, "gqa", tmp_path / "out")
    entry = json.loads((tmp_path / "out" / "gqa_objects_info.json").read_text())["é"]
    assert entry == {"width": 640, "height": 482, "objectsNum": 2, "idx": 0, "file": 2}
    with h5py.File(tmp_path / "out" / "gqa_objects_2.h5") as file:
        padded = np.pad(IMAGES[2]["features"], ((0, 98), (0, 0)))
        np.testing.assert_array_equal(file["features"], [padded])


@pytest.mark.parametrize("labelled", [False, True])
def test_ccos_arrays_come_back_unchanged(tmp_path, lists, labelled):
    source = write_source(tmp_path / "source", "cco")
    store = imported(source, tmp_path / "store", vocabulary=lists if labelled else None)
    export_store(store.folder, "cco", tmp_path / "out")
    with h5py.File(source / "sgg.h5") as old, h5py.File(tmp_path / "out/sgg_features.h5") as new:
        np.testing.assert_equal({k: new[k][:] for k in new}, {k: old[k][:, :4] for k in old})
    indexes = [(folder / "sgg_info.json").read_text() for folder in (source, tmp_path / "out")]
    assert json.loads(indexes[0]) == json.loads(indexes[1])


def test_ccos_softmax_gives_a_detection_its_confidence(tmp_path, symbolic):
    export_store(symbolic.folder, "cco", tmp_path / "out")
    with h5py.File(tmp_path / "out" / "sgg_features.h5") as file:
        classes, weights = file["all_scores"][0, :3], np.exp(file["attributes"][0, :3])
    vectors = symbolic["n9"].vectors
    np.testing.assert_array_equal(classes, vectors[:, :5])
    attributes = weights / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(attributes[:, :2], vectors[:, 5:7], atol=1e-6)


def test_lxmerts_labels_are_the_likeliest_or_else_blank(tmp_path, lists):
    source, row = write_source(tmp_path / "source", "cco"), IMAGES[0]
    export_store(
        imported(source, tmp_path / "a", vocabulary=lists).folder, "lxmert", tmp_path / "1"
    )
    best = row | {"classes": row["all_scores"].argmax(1), "class_scores": row["all_scores"].max(1)}
    best["attributes"] = row["logits"].argmax(1)
    assert (tmp_path / "1").read_bytes().split(b"\t")[:6] == line(best).split(b"\t")[:6]
    export_store(imported(source, tmp_path / "b").folder, "lxmert", tmp_path / "2")
    blank = dict.fromkeys(("classes", "attributes"), np.full(3, -1))
    blank |= dict.fromkeys(("class_scores", "attribute_scores"), np.zeros(3, np.float32))
    assert (tmp_path / "2").read_bytes().startswith(line(row | blank))


def test_the_single_files_hold_the_dense_scenes(tmp_path, symbolic, monkeypatch):
    monkeypatch.setattr(single_file, "IMAGES_AT_ONCE", 2)
    export_store(symbolic.folder, "hdf5", tmp_path / "all.h5")
    export_store(symbolic.folder, "parquet", tmp_path / "all.parquet")
    vectors = np.concatenate([symbolic[row["id"]].vectors for row in IMAGES])
    table = pq.read_table(tmp_path / "all.parquet")
    np.testing.assert_array_equal(table["vector"].to_pylist(), vectors)
    with h5py.File(tmp_path / "all.h5") as file:
        np.testing.assert_array_equal(file["vectors"], vectors)
        assert file["offsets"][:].tolist() == [0, 3, 4, 6, 10, 12]
        ids = np.repeat(file["image_id"].asstr()[:], np.diff(file["offsets"]))
        names = file["class_names"].asstr()[:][file["class_ids"]]
    assert (table["image_id"].to_pylist(), table["class_name"].to_pylist()) == ([*ids], [*names])


def test_refusals_leave_nothing_behind(tmp_path, symbolic):
    escaping = imported(write_tsv(tmp_path / "g.tsv", [image("../x", 1)]), tmp_path / "escaping")
    before = set(tmp_path.rglob("*"))
    for store, layout, out, message in [
        (symbolic, "lxmert", "f.tsv", "exists already"),
        (symbolic, "npz", "lists", "exists already"),
        (symbolic, "npz", "store/npz", "inside the store"),
        (symbolic, "hdf5", "all.h5.gz", "only the TSV formats are gzipped"),
        (symbolic, "npz", "f.tsv/npz", "not a writable folder"),
        (escaping, "npz", "out", "would make a hidden file"),
    ]:
        with pytest.raises(InputError, match=message):
            export_store(store.folder, layout, tmp_path / out)
    shard = symbolic.dataset.paths("hdf5", ".h5")[0]
    shard.write_bytes(shard.read_bytes().replace(IMAGES[0]["boxes"].tobytes(), bytes(48)))
    with pytest.raises(InputError, match="wrong checksum"):
        export_store(symbolic.folder, "lxmert", tmp_path / "out")
    assert set(tmp_path.rglob("*")) == before


def test_a_url_is_refused_before_the_store_is_opened(tmp_path):
    with pytest.raises(InputError, match="s3://bucket/x: export writes to a local disk only"):
        export_store(tmp_path / "absent", "lxmert", as_path("s3://bucket/x"))


def test_a_full_disk_ends_an_hdf5_export_in_one_message(tmp_path):
    rows = [image(str(number), 40, size=2048) for number in range(4)]
    store = imported(write_tsv(tmp_path / "f.tsv", rows), tmp_path / "store")
    result = subprocess.run(
        [sys.executable, "-c", FULL_DISK, "export", store.folder, "--format=hdf5", "--out=x.h5"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.stderr == f"error: {tmp_path / 'x.h5'}: File too large\n"
    assert not list(tmp_path.glob("*x.h5*"))
