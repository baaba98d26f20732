import gzip
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenemill.schema.errors import InputError
from scenemill.sources import json_spans
from scenemill.sources.json_spans import plan_spans, split_records, stream_spans

TEXT = st.text('ab "\\{}[],:é\n', max_size=12)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
LAYOUTS = st.fixed_dictionaries(
    {"indent": st.sampled_from([None, 2]), "ensure_ascii": st.booleans()}
)


def read(path, shape, size=16):
    planned = plan_spans(path, shape, path.with_name("unpacked"), size)
    pairs = [(span, span.read()) for span in planned]
    assert [data for _, data in pairs] == [data for _, data in stream_spans(path, shape, size)]
    return [
        (key, json.loads(bytes(raw))) for pair in pairs for key, raw in split_records(*pair).items()
    ]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("spans") / "file.json"


@given(st.lists(VALUES, max_size=8), LAYOUTS, st.integers(1, 200), st.booleans())
def test_any_array_comes_back_whole_wherever_it_is_cut(path, items, layout, size, windows):
    text = json.dumps(items, **layout)
    path.write_bytes(("\ufeff\r\n" + text.replace("\n", "\r\n") if windows else text).encode())
    assert [value for _, value in read(path, "array", size)] == items


@given(st.dictionaries(TEXT, VALUES, max_size=8), LAYOUTS, st.integers(1, 200))
def test_any_object_comes_back_whole_wherever_it_is_cut(path, items, layout, size):
    path.write_bytes(json.dumps(items, **layout).encode())
    assert read(path, "object", size) == list(items.items())


@given(st.lists(VALUES, min_size=1, max_size=5), st.data())
def test_a_file_cut_anywhere_is_refused(path, items, data):
    text = json.dumps(items)
    path.write_text(text[: data.draw(st.integers(1, len(text) - 1))])
    with pytest.raises(InputError, match=r"file\.json: the file is cut short"):
        read(path, "array")


def test_one_file_gives_many_spans_and_records_keep_their_numbers(path):
    path.write_text(json.dumps([{"n": n} for n in range(100)]))
    assert len(plan_spans(path, "array", path, 100)) >= 5
    assert read(path, "array", 100) == [(f"record {n + 1}", {"n": n}) for n in range(100)]


def test_packed_files_read_as_plain_ones(tmp_path):
    text = json.dumps({str(n): {"n": n} for n in range(20)})
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "a.json.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/a.json", text)
        archive.writestr("__MACOSX/folder/._a.json", "resource fork")
    for name in ("a.json.gz", "a.json.zip"):
        assert dict(read(tmp_path / name, "object")) == json.loads(text)
    whole = (tmp_path / "a.json.gz").read_bytes()
    (tmp_path / "a.json.gz").write_bytes(whole[:-20])
    with pytest.raises(InputError, match=r"a\.json\.gz: cannot be unpacked"):
        read(tmp_path / "a.json.gz", "object")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "the file is empty"),
        (b"[{}]", "holds a JSON array, where an object was expected"),
        (b"<html>", "not JSON in UTF-8"),
        ('{"a": {}}'.encode("utf-16"), "not JSON in UTF-8"),
        (b'{"a": {}}\n{"b": {}}', "not one JSON object"),
        (b'{"a": {}]', "not one JSON object"),
        (b'{"a": {} "b": {}}', "malformed"),
        (b'{"a": {}, "a": {}}', "the key 'a' occurs twice"),
        (b'{"a": ' + b"[" * 100_000, "nested more than 32 deep"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_cause(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(InputError, match=rf"file\.json: .*{cause}"):
        read(path, "object", 1000)


def test_an_endless_record_is_refused(path, monkeypatch):
    monkeypatch.setattr(json_spans, "MAX_RECORD_BYTES", 1 << 20)
    path.write_text(json.dumps([{}, {"text": "a" * (3 << 20)}]))
    with pytest.raises(InputError, match="record 2 is longer than 1 MB"):
        read(path, "array", 1 << 20)


def test_a_bad_packed_file_is_refused_before_it_is_unpacked(tmp_path):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b"[" * (4 << 20)))
    with pytest.raises(InputError, match="nested more than"):
        plan_spans(tmp_path / "a.json.gz", "array", tmp_path / "unpacked")
    assert [path.name for path in tmp_path.iterdir()] == ["a.json.gz"]


def test_a_long_list_of_numbers_is_refused_unparsed(path):
    path.write_text(json.dumps([0] * 400_000))
    with pytest.raises(InputError, match="bare numbers or strings"):
        read(path, "array", 1 << 20)


@pytest.mark.parametrize(("field", "value"), [(8, 1), (10, 9)], ids=["password", "Deflate64"])
def test_a_zip_that_python_cannot_unpack_says_so(tmp_path, field, value):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.json", "[]")
    content = bytearray((tmp_path / "a.zip").read_bytes())
    content[content.index(b"PK\x01\x02") + field] = value
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.zip: a\.json is encrypted, or packed by"):
        read(tmp_path / "a.zip", "array")
