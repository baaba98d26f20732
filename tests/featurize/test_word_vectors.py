import zipfile

import numpy as np
import pytest
from pydantic import ValidationError

from scenemill.featurize.vocabulary.settings import WordVectorSettings
from scenemill.featurize.vocabulary.word_vectors import word_vectors
from scenemill.schema.errors import InputError

GLOVE = "light 3 4\nblue 5 0\nblue sky 9 9\nunused 70 70\n"


def from_glove(path, concepts=("blue", "Light blue"), size=2):
    return word_vectors(concepts, WordVectorSettings(glove=path), size)


@pytest.mark.parametrize("text", [GLOVE, "\ufeff" + GLOVE.replace("\n", " \r\n\r\n")])
def test_phrases_are_averaged(tmp_path, text):
    (tmp_path / "glove.txt").write_bytes(text.encode())
    assert from_glove(tmp_path / "glove.txt").tolist() == [[5, 0], [4, 2]]


def test_the_file_of_the_right_size_is_taken_from_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("glove.6B.3d.txt", "blue 1 1 1\n")
        archive.writestr("glove.6B.2d.txt", GLOVE)
    assert from_glove(tmp_path / "glove.zip").tolist() == [[5, 0], [4, 2]]
    with pytest.raises(InputError, match=r"one \.txt file of 5d vectors"):
        from_glove(tmp_path / "glove.zip", size=5)


def test_a_missing_word_gets_its_own_vector_of_a_like_length(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE)
    vectors = from_glove(tmp_path / "glove.txt", ["blue", "emu", "yak"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([5, 5, 5])
    assert not np.allclose(vectors[1], vectors[2])


def test_without_a_source_a_vector_depends_on_its_text_alone():
    first = word_vectors(["emu", "yak", ""], WordVectorSettings(), 300)
    assert (first.shape, first.dtype) == ((3, 300), np.float32)
    assert np.array_equal(first[1], word_vectors(["yak"], WordVectorSettings(), 300)[0])
    assert word_vectors([], WordVectorSettings(), 300).shape == (0, 300)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"other 1 2 3\n", "line 1: expected a word and 2 numbers, found 3"),
        (b"light 1 2\nblue 1 x\n", "line 2: could not convert"),
        (b"blue 1 nan\n", "line 1: .* NaNs"),
        (b"\n", "no word vectors"),
        (b"\xff\xfe", "not UTF-8"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, cause):
    (tmp_path / "glove.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"glove.txt: .*{cause}"):
        from_glove(tmp_path / "glove.txt")


def test_vectors_come_from_a_spacy_model(tmp_path):
    import spacy

    model = spacy.blank("xx")
    model.vocab.set_vector("light", np.array([3, 4], np.float32))
    model.vocab.set_vector("blue", np.array([5, 0], np.float32))
    model.to_disk(tmp_path)
    settings = WordVectorSettings(spacy_model=str(tmp_path))
    assert word_vectors(["light blue"], settings, 2).tolist() == [[4, 2]]
    with pytest.raises(InputError, match="300 numbers are needed, and it has vectors of 2"):
        word_vectors(["blue"], settings, 300)
    with pytest.raises(InputError, match="no such spaCy model"):
        word_vectors(["blue"], WordVectorSettings(spacy_model="en_absent_model"), 2)


def test_two_sources_are_refused(tmp_path):
    with pytest.raises(ValidationError, match="not both"):
        WordVectorSettings(glove=tmp_path, spacy_model="en_core_web_lg")


def test_reading_stops_at_the_last_wanted_word(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE + "x" * 200_000)
    assert from_glove(tmp_path / "glove.txt").tolist() == [[5, 0], [4, 2]]


def test_a_given_length_holds_for_missing_words():
    vectors = word_vectors(["emu"], WordVectorSettings(), 8, length=3)
    assert np.linalg.norm(vectors) == pytest.approx(3)
