import pytest
from typer.testing import CliRunner

from scenemill.cli.main import app
from scenemill.schema.errors import InputError


def lemmatize(tmp_path, content, *options):
    (tmp_path / "labels.txt").write_bytes(content)
    arguments = ["lemmatize", str(tmp_path / "labels.txt"), *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_each_label_is_followed_by_its_lemma(tmp_path):
    content = "\ufeffCookies\r\n\r\nwine\tglasses\r\nglasses".encode()
    expected = "Cookies\tcookie\nwine glasses\twine glass\nglasses\tglasses\n"
    assert lemmatize(tmp_path, content) == expected


def test_attributes_keep_their_endings(tmp_path):
    assert lemmatize(tmp_path, b"Stripes\n", "--kind", "attribute") == "Stripes\tstripes\n"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(InputError, match=r"labels\.txt: not UTF-8"):
        lemmatize(tmp_path, "caf\u00e9s\n".encode(encoding))


def test_every_raw_real_name_gets_a_line(tmp_path, real_data):
    content = (real_data / "visual-genome/raw_object_names.txt").read_bytes()
    rows = [line.split("\t") for line in lemmatize(tmp_path, content).splitlines()]
    assert len(rows) == 82_827
    assert all(label and lemma for label, lemma in rows)
