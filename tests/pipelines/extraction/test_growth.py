"""Stores that take more images, parts and their merging."""

import json
import os
import shutil

import h5py
import pyarrow.parquet as pq
import pytest
from small_detector import BY_TWO, assert_same_scenes, draw, make_detector

from scenemill import api
from scenemill.pipelines.run.folder import verify_folder
from scenemill.schema.errors import InputError
from scenemill.store import dataset, shards
from scenemill.store.scenes import SceneStore


@pytest.fixture
def photos(tmp_path):
    for name in "abcdefghijk":
        draw(tmp_path / "photos" / f"{name}.png")
    return tmp_path / "photos"


@pytest.fixture
def extract(detector, tmp_path):
    def call(images, out, **options):
        options = {"detector": detector, "settings": BY_TWO} | options
        return api.extract(images, tmp_path / out, **options)

    return call


def assert_sound(store, ids):
    """scenemill and plain readers see each id once."""
    assert sorted(SceneStore(store.folder)) == sorted(ids) and not verify_folder(store.folder)[1]
    in_hdf5 = []
    for path in (store.folder / "hdf5").iterdir():
        with h5py.File(path) as file:
            in_hdf5 += file["image_id"].asstr()
    rows = pq.read_table(store.folder / "parquet", filters=[("box", "=", 0)])
    assert sorted(in_hdf5) == sorted(rows["image_id"].to_pylist()) == sorted(ids)


def untouched(store):
    files = (store.folder / name for name in store.dataset.manifest.files)
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


def test_one_extraction_two_additions_and_four_merged_parts_agree(extract, photos, tmp_path):
    whole, files = extract(photos, "whole"), sorted(photos.iterdir())
    before = untouched(extract(files[4:9], "grown"))
    extract(files[:5], "grown")
    figures = (grown := extract(files[8:], "grown")).dataset.manifest.figures
    assert (figures["scenes"], figures["used"], figures["added"]) == (11, 3, 2)
    assert untouched(grown).items() >= before.items()
    parts = [extract(photos, f"part {n}", part=(n, 4)) for n in range(4)]
    assert sum(map(len, parts)) == 11 > max(map(len, parts))
    merged = api.merge([part.folder for part in parts], tmp_path / "merged")
    for store in (grown, merged):
        assert_same_scenes(whole.folder, store.folder)
        assert_sound(store, whole)
    assert extract(photos, "merged").dataset.manifest.figures["added"] == 0


def test_a_part_may_be_empty(extract, photos, tmp_path):
    parts = [extract(photos / "a.png", str(n), part=(n, 2)).folder for n in range(2)]
    assert list(api.merge(parts, tmp_path / "merged")) == ["a"]


def test_other_bytes_under_a_known_id_need_force(extract, photos):
    extract(photos, "store")
    status = (photos / "c.png").stat()
    draw(photos / "c.png", seed=1)
    os.utime(photos / "c.png", ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InputError, match=r"c\.png: .* other bytes .* --force"):
        extract(photos, "store")
    assert_sound(store := extract(photos / "c.png", "store", force=True), "abcdefghijk")
    assert_same_scenes(store.folder, extract(photos, "anew").folder)


def test_a_mended_reject_is_tried_again(extract, photos):
    (photos / "c.png").write_bytes(b"cut")
    assert extract(photos, "store").dataset.rows("rejects") == 1
    assert extract(photos, "store").dataset.manifest.figures["rejected"] == 1
    draw(photos / "c.png")
    assert_sound(store := extract(photos, "store"), "abcdefghijk")
    assert not store.dataset.rows("rejects") and not list(store.folder.glob("rejects/*"))


def test_an_addition_does_not_drop_a_damaged_shard(extract, photos):
    store = extract(photos, "store")
    (store.folder / "hdf5/part-00001.h5").write_bytes(b"damaged")
    new = draw(photos / "z.png")
    for _ in range(2):
        with pytest.raises(InputError, match="damaged, and this input lacks 2 of its images"):
            extract(new, "store")
    assert_sound(extract(photos, "store"), "abcdefghijkz")


@pytest.mark.parametrize("job", ["add", "replace", "merge"])
def test_a_stop_at_any_write_leaves_the_old_store_whole(
    extract, photos, tmp_path, monkeypatch, job
):
    old = extract(sorted(photos.iterdir())[:4], "old")
    for path in sorted(photos.iterdir())[7:]:
        path.unlink()
    if job == "replace":
        draw(photos / "a.png", seed=1)
    whole = extract(photos, "whole")

    def go_on():
        if job == "merge":
            return api.merge([whole.folder], tmp_path / "store")
        return extract(photos, "store", force=True)

    for stop in range(99):
        shutil.rmtree(tmp_path / "store", ignore_errors=True)
        shutil.copytree(old.folder, tmp_path / "store")
        left = [stop]

        def stopping(write, left=left):
            def call(*arguments):
                write(*arguments)
                left[0] -= 1
                if left[0] < 0:
                    raise InputError("stopped")

            return call

        with monkeypatch.context() as patch:
            patch.setattr(shards, "move_into_place", stopping(shards.move_into_place))
            patch.setattr(shards, "write_json", stopping(shards.write_json))
            patch.setattr(dataset, "write_json", stopping(dataset.write_json))
            try:
                go_on()
                break
            except InputError as error:
                assert str(error) == "stopped"
        assert SceneStore(tmp_path / "store").keys() >= old.keys()
        assert not verify_folder(tmp_path / "store")[1]
        assert_sound(store := go_on(), whole)
        assert_same_scenes(store.folder, whole.folder)
    assert 6 < stop < 98


def test_merge_refuses_what_does_not_belong_together(extract, photos, tmp_path):
    store, other = extract(photos, "store").folder, make_detector(tmp_path / "other", seed=1)
    cases = {
        "differ in the detector": extract(photos / "a.png", "1", detector=other),
        "differ in max_boxes": extract(
            photos / "a.png", "2", settings=dict(BY_TWO) | {"max_boxes": 4}
        ),
        "scene 'a' is not the one in": extract(draw(tmp_path / "a.png", seed=1), "3"),
    }
    for cause, unlike in cases.items():
        with pytest.raises(InputError, match=cause):
            api.merge([store, unlike.folder], tmp_path / "merged")
    merged = api.merge([store, store, unlike.folder], tmp_path / "merged", force=True)
    assert_sound(merged, "abcdefghijk")
    assert merged.sources["a"] == unlike.sources["a"]


def test_the_commands_with_ids_from_paths(scenemill, detector, tmp_path):
    for name in ("one/1.png", "one/2.png", "two/1.png"):
        draw(tmp_path / "frames" / name)
    (tmp_path / "frames/list.txt").write_bytes(
        b"\xef\xbb\xbfone/2.png\r\n\r\n./one/2.png\r\ngone.png"
    )
    command = ["extract", "--detector", detector, "--json"]
    assert "--ids path" in scenemill(*command, "frames", "--out", "a", cwd=tmp_path, fails=True)
    scenemill(*command, "frames", "--ids", "path", "--part", "0/1", "--out", "a", cwd=tmp_path)
    printed = scenemill(*command, "frames/list.txt", "--ids", "path", "--out", "b", cwd=tmp_path)
    assert [json.loads(printed)[name] for name in ("used", "rejected", "skipped")] == [1, 1, 1]
    figures = json.loads(scenemill("merge", "a", "b", "--out", "c", "--json", cwd=tmp_path))
    assert (figures["scenes"], figures["there already"], figures["rejected"]) == (3, 1, 1)
    assert sorted(SceneStore(tmp_path / "c")) == ["one/1", "one/2", "two/1"]
