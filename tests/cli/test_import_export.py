import gzip
import json

import pytest

from scenemill.store.scenes import SceneStore


@pytest.mark.parametrize("kind", ["visual", "symbolic"])
@pytest.mark.parametrize(("name", "count"), [("coco_obj36.tsv", 3), ("gqa_mini_obj36.tsv.gz", 176)])
def test_real_files_come_back_bit_for_bit(scenemill, real_data, tmp_path, name, count, kind):
    source, store = real_data / "features" / name, tmp_path / "store"
    lists = ["--vocabulary", real_data / "vocabulary" / "bottom-up"] * (kind == "symbolic")
    figures = json.loads(scenemill("import", source, *lists, "--out", store, "--json"))
    assert (figures["kind"], figures["scenes"], figures["rejected"]) == (kind, count, 0)
    scenemill("export", store, "--format", "lxmert", "--out", tmp_path / "back.tsv")
    with (gzip.open if name.endswith(".gz") else open)(source, "rb") as file:
        same = file.read() == (tmp_path / "back.tsv").read_bytes()
    assert same
    if (kind, count) == ("symbolic", 176):
        scenes = SceneStore(store)
        classes = scenes.vocabulary.classes.names
        assert classes[scenes["n100552"].vectors[1, : len(classes)].argmax()] == "elephant"


def test_bad_input_ends_in_one_message(scenemill, tmp_path):
    message = scenemill("import", "absent.tsv", "--out", "store", fails=True, cwd=tmp_path)
    assert message.endswith("absent.tsv: no such file")
    message = scenemill("export", tmp_path, "--format", "gqa", "--out", tmp_path / "x", fails=True)
    assert message.endswith("not a finished data set")
