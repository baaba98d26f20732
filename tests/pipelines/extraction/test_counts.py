"""Every file that `extract` or `import` is given is used, rejected or skipped."""

import re
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_detector import BY_TWO, draw, make_detector
from typer.testing import CliRunner

from scenemill.cli.main import app
from scenemill.store.scenes import SceneStore


def features(path):
    arrays = {"x": np.ones((1, 3), np.float32), "bbox": np.float32([[0, 0, 9, 9]])}
    np.savez(path, **arrays, num_bbox=1, image_w=40, image_h=30)


def text(path):
    path.write_text("something else")


def cut(write):
    def call(path):
        write(path)
        path.write_bytes(path.read_bytes()[:200])

    return call


def broken_link(path):
    path.symlink_to("nowhere")


OTHERS = [
    (name, text, "skipped") for name in ("{}.txt", "{}.HEIC", "{}", "._{}.jpg", ".git/{}.npz")
]
FILES = {
    "extract": [
        *((f"{{}}.{end}", draw, "used") for end in ("jpg", "PNG", "tif", "gif", "jfif", "webp")),
        ("deep/er/{} \u202f.bmp", draw, "used"),
        *(("{}.jpeg", write, "rejected") for write in (text, cut(draw), broken_link)),
        *(("{}.npz", features, "skipped"), ("{}.eps", draw, "skipped"), *OTHERS),
    ],
    "import": [
        *(("{}.npz", features, "used"), ("{} \u202f.jpg.npz", features, "used")),
        *(("{}.npz", write, "rejected") for write in (text, cut(features), broken_link)),
        *(("{}.jpg", draw, "skipped"), ("{}.json", text, "skipped"), *OTHERS),
    ],
}


@pytest.mark.parametrize("command", FILES)
@settings(max_examples=20)
@given(data=st.data(), packing=st.sampled_from([None, "zip", "tar", "gztar"]))
def test_the_terminal_accounts_for_every_file(tmp_path_factory, command, data, packing):
    root, kinds = tmp_path_factory.mktemp("mixed"), FILES[command]
    chosen = [kinds[0], *data.draw(st.lists(st.sampled_from(kinds), max_size=12))]
    expected = Counter(used=0, rejected=0, skipped=0)
    for number, (name, write, fate) in enumerate(chosen):
        if write is not broken_link or packing != "zip":  # a zip holds no links
            (path := root / "files" / name.format(number)).parent.mkdir(parents=True, exist_ok=True)
            write(path)
            expected[fate] += 1
    source = (
        shutil.make_archive(root / "all", packing, root / "files") if packing else root / "files"
    )
    options = ["--max-reject-share", "1"]
    if command == "extract":
        options = [
            "--detector",
            make_detector(root / "detector"),
            f"--set=min_boxes={BY_TWO.min_boxes}",
        ]
    result = CliRunner().invoke(
        app, list(map(str, [command, source, "--out", root / "s", *options]))
    )
    assert result.exit_code == 0, result.exception
    shown = dict(re.findall(r"^ +(used|rejected|skipped) +(\d+) *$", result.stdout, re.MULTILINE))
    assert {fate: int(count) for fate, count in shown.items()} == expected
    store = SceneStore(root / "s")
    assert (len(store), store.dataset.rows("rejects")) == (expected["used"], expected["rejected"])
