import pickle

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from torch.utils.data import DataLoader

from scenemill.io.files import write_json
from scenemill.schema.errors import InputError
from scenemill.schema.scene import Scene
from scenemill.store.dataset import Dataset
from scenemill.store.provenance import SceneLayout
from scenemill.store.scenes import LAYOUT, SceneStore
from scenemill.store.scenes import parquet as box_table
from scenemill.store.scenes.writing import write_scenes
from scenemill.store.shards import ShardWriter


def scene(image_id, boxes):
    random = np.random.default_rng(boxes)
    corners, scores = random.random((boxes, 4), np.float32), random.random(boxes, np.float32)
    vectors = random.random((boxes, 7)).astype(np.float16)
    relations = random.integers(0, 9, (boxes // 2, 3), np.int32)
    return Scene(image_id, 40, 30, corners, scores, vectors, relations)


SHARDS = {"a": [scene("n2", 3), scene("01", 1), scene("é", 0)], "b": [scene("7", 5)]}


@pytest.fixture
def folder(tmp_path):
    for name, scenes in SHARDS.items():
        writer = ShardWriter(tmp_path, name)
        write_scenes(writer, scenes)
        writer.finish()
    write_json(tmp_path / LAYOUT, SceneLayout("symbolic", 7, "digest"))
    Dataset.seal(tmp_path, {}, 0)
    return tmp_path


def test_scenes_come_back_by_id_also_in_another_process(folder):
    store = pickle.loads(pickle.dumps(SceneStore(folder)))
    assert list(store) == ["01", "n2", "é", "7"]
    for expected in SHARDS["a"] + SHARDS["b"]:
        np.testing.assert_equal(vars(store[expected.image_id]), vars(expected))


def test_plain_h5py_and_plain_pyarrow_agree(folder):
    table = pq.read_table(folder / "parquet" / "a.parquet")
    with h5py.File(folder / "hdf5" / "a.h5") as file:
        ids = np.repeat(file["image_id"].asstr()[:], np.diff(file["offsets"]))
        assert table["image_id"].to_pylist() == list(ids) == ["01", "n2", "n2", "n2"]
        np.testing.assert_array_equal(np.stack(table["vector"].to_numpy()), file["vectors"])
        corners = np.stack([table[name] for name in ("x0", "y0", "x1", "y1")], 1)
        np.testing.assert_array_equal(corners, file["boxes"])
    assert table["box"].to_pylist() == [0, 0, 1, 2]


def test_a_repeated_image_is_refused(tmp_path):
    with pytest.raises(InputError, match="'7' occurs twice"):
        write_scenes(ShardWriter(tmp_path, "a"), [scene("7", 1), scene("7", 2)])


def test_an_incomplete_store_does_not_open(folder):
    (folder / "hdf5" / "b.h5").write_bytes(b"short")
    with pytest.raises(InputError, match=r"b\.h5: missing, or not of its recorded size"):
        SceneStore(folder)
    write_json(folder / "manifest.json", {"format_version": 99})
    with pytest.raises(InputError, match="format version 99"):
        SceneStore(folder)
    (folder / "manifest.json").unlink()
    with pytest.raises(InputError, match="not a finished data set"):
        SceneStore(folder)


@pytest.mark.filterwarnings("ignore:.*use of fork", "ignore:This DataLoader will create")
def test_dataloader_workers_read_what_the_parent_does(folder):
    store = SceneStore(folder)
    ids = ["7", "n2", "01", "é"] * 10
    expected = [vars(store[image_id]) for image_id in ids]
    loader = DataLoader(store, None, sampler=ids, num_workers=2, collate_fn=vars)
    np.testing.assert_equal(list(loader), expected)


def test_a_shard_cut_short_after_opening_is_never_misread(folder):
    store = SceneStore(folder)
    store["7"]
    (folder / "hdf5" / "b.h5").write_bytes(b"short")
    with pytest.raises(InputError, match=r"b\.h5: cut short within 7"):
        store["7"]


@pytest.mark.parametrize(
    ("name", "values"), [("offsets", [0, 3, 1, 4]), ("offsets", [0, 1, 4, 10**12]), ("width", None)]
)
def test_a_shard_damaged_within_is_named_and_never_misread(folder, name, values):
    store = SceneStore(folder)
    with h5py.File(folder / "hdf5" / "a.h5", "r+") as file:
        del file[name]
        if values:
            file[name] = values
    with pytest.raises(InputError, match=r"a\.h5: damaged"):
        store["n2"]


def test_a_store_is_read_beside_h5py_and_after_a_change_of_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with h5py.File("hdf5/a.h5"):
        store = SceneStore(".")
        monkeypatch.chdir(folder.parent)
        assert store.box_counts.tolist() == [1, 3, 0, 5]


def test_a_run_is_told_from_its_store(tmp_path):
    (tmp_path / "outputs" / "scenes").mkdir(parents=True)
    with pytest.raises(InputError, match=r"a run; its store is .*outputs/scenes"):
        SceneStore(tmp_path)


def test_wide_rows_are_written_in_several_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(box_table, "GROUP_BYTES", 200)
    with ShardWriter(tmp_path, "a") as writer:
        write_scenes(writer, [scene("1", 20)])
    with pq.ParquetFile(tmp_path / "parquet" / "a.parquet") as file:
        assert file.num_row_groups > 1
        assert file.read()["vector"].to_pylist() == scene("1", 20).vectors.tolist()
