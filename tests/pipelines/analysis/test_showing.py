import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from scenemill.display.layout import WIDTH, lay_out
from scenemill.featurize.vocabulary import build_vocabulary
from scenemill.featurize.vocabulary.settings import VocabularySettings
from scenemill.pipelines.analysis.showing import show
from scenemill.schema.errors import InputError
from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary
from scenemill.store.dataset import Dataset
from scenemill.store.scenes.writing import describe_store, write_scenes
from scenemill.store.shards import ShardWriter

MARKUP = "<script>a()</script>"


def apart(rectangles, slack=1e-3):
    return all(
        any(min(a[axis + 2], b[axis + 2]) <= max(a[axis], b[axis]) + slack for axis in (0, 1))
        for a, b in combinations(rectangles, 2)
    )


@given(
    seed=st.integers(0, 10_000),
    size=st.sampled_from([(1, 1), (640, 480), (4000, 3), (30, 900)]),
    count=st.integers(0, 60),
    spread=st.sampled_from([0, 0.1, 1.2]),
)
def test_no_label_covers_another_or_leaves_the_drawing(seed, size, count, spread):
    random = np.random.default_rng(seed)
    corners = np.sort(random.uniform(-0.1, spread, (count, 2, 2)), 1) * size
    texts = ["a猫"[random.integers(2)] * int(random.integers(1, 60)) for _ in range(count)]
    layout = lay_out(*size, corners.reshape(-1, 4).tolist(), texts)
    labels = np.array([placed.label for placed in layout.boxes]).reshape(-1, 4)
    assert len(labels) == count and apart(labels)
    assert (labels >= 0).all() and (labels[:, 2:] <= (WIDTH + 1e-6, layout.height)).all()


@pytest.fixture
def store(tmp_path):
    """Three images, each with twenty boxes in one place. The last box scores highest."""
    names = (NULL, UNKNOWN, MARKUP, "dog")
    classes = Labels(names, {name: n for n, name in enumerate(names)}, (0,) * 4, {})
    others = build_vocabulary({}, {"red": 1}, {}, VocabularySettings())
    vocabulary = Vocabulary(classes, others.attributes, others.relations)
    vectors = np.array([[0, 0, 1, 0, 0, 0, 1]] * 19 + [[0, 0, 0, 1, 0, 0, 1]])
    arrays = np.tile([10.0, 10, 50, 40], (20, 1)), np.linspace(0.5, 1, 20), vectors
    (tmp_path / "images").mkdir()
    with ShardWriter(tmp_path / "store", "a") as writer:
        write_scenes(writer, [Scene(key, 80, 60, *arrays) for key in "abc"], False, vocabulary)
    for key in "ab":
        Image.new("RGB", (160, 120)).save(tmp_path / "images" / f"{key}.png")
    describe_store(tmp_path / "store", "symbolic", 7, vocabulary)
    return Dataset.seal(tmp_path / "store", {}, 0).folder


def test_the_page_shows_the_best_labels_apart_and_as_text(store, scenemill, browser, tmp_path):
    command = ["show", store, tmp_path / "images", "--out", page := tmp_path / "page.html"]
    figures = json.loads(scenemill(*command, "--max-boxes", 15, "--json"))
    assert figures == {"page": str(page), "shown": 2, "scenes": 3, "without_an_image": 1}
    assert not browser.open(page)
    texts = browser.each(".label text", "e.textContent")
    assert (len(texts), texts[:2]) == (30, ["red dog 1.00", f"red {MARKUP} 0.97"])
    edges = "(r => [r.left, r.top, r.right, r.bottom])(e.getBoundingClientRect())"
    assert apart(browser.each(".label .tag", edges), 0.1)
    assert apart(browser.each(".label text", edges), 0.1)
    assert not browser.each("script", "1")


def test_other_images_and_other_files_are_refused(store, tmp_path):
    page, images = tmp_path / "page.html", tmp_path / "images"
    Image.new("RGB", (60, 80)).save(images / "b.png")
    with pytest.raises(InputError, match="is 60x80, but its boxes were found in an image of 80x60"):
        show(store, images, page)
    with pytest.raises(InputError, match="has none of the images"):
        show(store, store, page)
    with pytest.raises(InputError, match="already holds something else"):
        show(store, images, images / "a.png")
    assert show(store, images, page, max_images=1)["shown"] == 1
