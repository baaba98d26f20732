import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenemill.featurize.vocabulary.ontology import close_hypernyms, read_ontology, relation_type
from scenemill.io.files import write_json
from scenemill.schema.errors import InputError

FILES = {
    "objects.txt": "Wrens,3,bird,P,b:small\n\nyak,2,S,animal\nlatch,4,x,S\nbird,9,bird,S\nmat,1\n",
    "attributes.txt": "Mauve;5;color;S:a,b\nfelt,2;material;N\nslim;1;C:a,b;width,7\nodd;3;P\n",
    "relations.txt": "amid,4,direct,F\t\nnudging,2,averb\nroosting on,1,averb,G:loc\n",
}


def write_files(folder, save=str, **changed):
    for name, text in FILES.items():
        (folder / name).write_bytes(save(changed.get(name.removesuffix(".txt"), text)).encode())
    return folder


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n")])
def test_untidy_files_are_read(tmp_path, save):
    ontology = read_ontology(write_files(tmp_path, save))
    assert ontology.categories == {
        "mauve": ("color",),
        "felt": ("material",),
        "slim": ("width", "7"),
    }
    hypernyms = [ontology.hypernyms.get(name) for name in ("wren", "yak", "latch", "mat")]
    assert hypernyms == [("bird", "animal"), ("animal",), None, None]
    assert ontology.relation_types == {
        "amid": "spatial",
        "nudging": "semantic",
        "roosting on": "both",
    }


def test_a_saved_ontology_reads_back(tmp_path):
    ontology = read_ontology(write_files(tmp_path))
    write_json(tmp_path / "run/ontology.json", ontology)
    assert read_ontology(tmp_path / "run") == ontology


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"objects": "yak,1\nname,count\n"}, "objects.txt: line 2: expected label,count,category"),
        ({"objects": "yak;1;animal;S\n"}, "objects.txt: line 1: expected label,count,category"),
        ({"relations": "amid,1\n"}, "relations.txt: line 1: the type ''"),
        ({"attributes": "\n"}, "attributes.txt: no labels"),
    ],
)
def test_a_bad_line_is_named(tmp_path, changed, cause):
    with pytest.raises(InputError, match=cause):
        read_ontology(write_files(tmp_path, **changed))


def test_another_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"expected a folder with ontology\.json, or objects\.txt"):
        read_ontology(tmp_path)


def test_relation_types_follow_from_the_words():
    expected = {
        "spatial": ["to the left of", "next to", "taller than"],
        "semantic": ["wearing", "pulled by", "looking at", "playing with"],
        "both": ["sitting on", "standing by", "parked in front of"],
    }
    for kind, relations in expected.items():
        assert set(map(relation_type, relations)) == {kind}


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcde"))))
def test_hypernyms_are_closed_and_have_no_cycle(pairs):
    closed = close_hypernyms(pairs)
    for name, hypernyms in closed.items():
        assert name not in hypernyms
        assert all(set(closed.get(hypernym, ())) < set(hypernyms) for hypernym in hypernyms)
    assert all(a == b or b in closed.get(a, ()) or a in closed[b] for a, b in pairs)


def test_the_real_files(real_data):
    ontology = read_ontology(real_data / "vocabulary/gqa-ontology")
    assert ontology.hypernyms["owl"] == ("bird", "animal")
    assert ontology.categories["nylon"] == ("material",)
    assert ontology.categories["short"] == ("height", "length")
    assert len(ontology.relation_types) == 330
