import codecs
import gzip

import pytest

from scenemill.featurize.ready.labels import people_and_barred, ready_vocabulary
from scenemill.featurize.vocabulary.lemmas import name_lemma
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import NULL, UNKNOWN

OWN = "red blood cell\nwhite blood cell\nplatelets\nattributes:\nstained\n"


def zero_shot(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return ready_vocabulary("zero-shot", path)


def test_each_built_in_name_has_a_lemma_of_its_own_and_a_frequency():
    vocabulary = ready_vocabulary("zero-shot", None)
    names = vocabulary.classes.names[:-2]
    assert len(set(map(name_lemma, names))) == len(names) > 600
    assert min(vocabulary.classes.counts[:-2] + vocabulary.attributes.counts[:-2]) > 0


def test_ones_own_labels_are_kept_as_they_are_and_equally_likely(tmp_path):
    vocabulary = zero_shot(tmp_path / "own.txt", OWN)
    names = ("red blood cell", "white blood cell", "platelets", NULL, UNKNOWN)
    assert (vocabulary.classes.names, vocabulary.classes.counts) == (names, (1, 1, 1, 0, 0))
    assert vocabulary.attributes.names == ("stained", NULL, UNKNOWN)


def test_a_list_without_attributes_gets_the_built_in_ones(tmp_path):
    built_in = ready_vocabulary("zero-shot", None).attributes
    assert zero_shot(tmp_path / "own.txt", "red car\nblue car\n").attributes == built_in


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("own.txt", codecs.BOM_UTF8 + OWN.replace("\n", "\r\n").encode()),
        ("OWN.TXT", OWN.upper()),
        ("own", "# cells, mostly\n\n" + OWN.replace("\n", "  \n\n")),
        ("own.txt.gz", gzip.compress(OWN.encode(), mtime=0)),
    ],
)
def test_a_list_as_people_save_it_gives_the_same_vocabulary(name, content, tmp_path):
    assert zero_shot(tmp_path / name, content) == zero_shot(tmp_path / "clean.txt", OWN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no labels"),
        ("cat\nCat\n", "'cat' occurs twice"),
        ("cat, dog\n", "one label a line"),
        ("cat\t3\n", "one label a line"),
        ("cat;dog\n", "one label a line"),
        ('["cat", "dog"]', "Expected `object`"),
        ("cat\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        zero_shot(tmp_path / "own.txt", content)


def test_published_lists_borrow_the_built_in_frequencies(tmp_path):
    (tmp_path / "objects_vocab.txt").write_text("quokka\nman\n")
    (tmp_path / "attributes_vocab.txt").write_text("white\n")
    assert ready_vocabulary("zero-shot", tmp_path).classes.counts == (0, 250, 0, 0)
    with pytest.raises(InputError, match="has 2 labels where bottom-up has 1,600"):
        ready_vocabulary("bottom-up", tmp_path)


def test_bottom_ups_columns_are_the_published_ids(real_data):
    named = ready_vocabulary("bottom-up", real_data / "vocabulary/bottom-up")
    numbered = ready_vocabulary("bottom-up", None)
    assert (named.classes.names[0], numbered.classes.names[0]) == ("yolk", "class 0")
    for vocabulary in (named, numbered):
        assert (vocabulary.classes.column(NULL), vocabulary.attributes.column(NULL)) == (1600, 400)


def test_people_and_colours_are_found_in_any_vocabulary(tmp_path):
    text = "tennis players\nmen\nmanhole\nattributes:\nlight brown\nsmiling\n"
    people, colours = people_and_barred(zero_shot(tmp_path / "own.txt", text))
    assert (people[:3], colours[:2]) == ([True, True, False], [True, False])
