import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from scenemill.schema.scene import Scene
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels, Vocabulary
from scenemill.store.dataset import Dataset
from scenemill.store.scenes import SceneStore
from scenemill.store.scenes.symbols import dense_form, likeliest, top_form
from scenemill.store.scenes.writing import describe_store, write_scenes
from scenemill.store.shards import ShardWriter


def vocabulary(*sizes):
    names = [(NULL, UNKNOWN, *map(str, range(size - 2))) for size in (*sizes, 2)]
    return Vocabulary(*(Labels(n, {NULL: 0, UNKNOWN: 1}, (), {}) for n in names))


VECTORS = arrays(
    np.float16, st.tuples(st.integers(0, 3), st.just(9)), elements=st.floats(0, 1, width=16)
)


@given(VECTORS, st.integers(1, 6))
def test_the_top_k_form_keeps_the_largest_of_each_part_and_counts_their_mass(vectors, k):
    expected = np.zeros_like(vectors)
    for row, vector in zip(expected, vectors, strict=True):
        for part in (range(5), range(5, 9)):
            kept = sorted(part, key=lambda column: -vector[column])[:k]
            row[kept] = vector[kept]
    form = top_form(vectors, vocabulary(5, 4), k)
    np.testing.assert_array_equal(dense_form(form, 9), expected, strict=True)
    mass = np.add.reduceat(expected.astype(float), [0, 5], axis=1)
    np.testing.assert_allclose(form["top_mass"], mass, 1e-6)


@given(VECTORS)
def test_the_likeliest_labels_are_never_null(vectors):
    found = likeliest(vectors, vocabulary(5, 4))
    np.testing.assert_array_equal(found["class_ids"], 1 + vectors[:, 1:5].argmax(1))
    np.testing.assert_array_equal(found["attribute_scores"], vectors[:, 6:].max(1))


def test_top_10_is_twenty_times_smaller_at_the_published_size(tmp_path):
    labels, rng = vocabulary(1313, 622), np.random.default_rng(0)
    scenes = []
    for number in range(40):
        vectors = np.hstack([rng.dirichlet(np.full(size, 0.01), 36) for size in (1313, 622)])
        scenes.append(Scene(str(number), 9, 9, rng.random((36, 4)), rng.random(36), vectors))
    sizes = {}
    for top_k in (None, 10):
        folder = tmp_path / str(top_k)
        with ShardWriter(folder, "a") as writer:
            write_scenes(writer, scenes, True, labels, top_k)
        describe_store(folder, "symbolic", 1935, labels)
        Dataset.seal(folder, {}, 0)
        sizes[top_k] = (folder / "hdf5" / "a.h5").stat().st_size
    assert sizes[None] >= 20 * sizes[10]
    read = SceneStore(folder)["3"].vectors
    assert read.shape == (36, 1935) and ((read > 0).sum(1) == 20).all()
    np.testing.assert_array_equal(read[read > 0], scenes[3].vectors.astype(np.float16)[read > 0])
