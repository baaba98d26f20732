import json

import pytest

from scenemill.schema.errors import InputError
from scenemill.sources.vocabularies import PublishedLists, read_published, read_synonyms

LISTS = {"label2idx": {"Yak": 1, "<NULL>": 0}, "attr2idx": {"<UNK>": 0}}


def test_a_file_and_its_folder_give_the_columns_in_order(tmp_path):
    path = tmp_path / "gqa_vocab_taxo.json"
    path.write_text(json.dumps(LISTS), encoding="utf-8-sig")
    expected = PublishedLists([("<NULL>",), ("yak",)], [("<UNK>",)], [])
    assert read_published(path) == read_published(tmp_path) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "Expected `object`"),
        (json.dumps(LISTS)[:-9], "truncated"),
        (json.dumps(LISTS | {"label2idx": {"yak": 0, "emu": 2}}), "no label has column 1"),
        (json.dumps(LISTS | {"label2idx": {"yak": 0, "Yak": 1}}), "'yak' occurs twice"),
        (json.dumps(LISTS | {"attr2idx": {}}), "attr2idx: no labels"),
    ],
)
def test_a_bad_list_is_named(tmp_path, text, cause):
    (tmp_path / "lists.json").write_text(text)
    with pytest.raises(InputError, match=f"lists.json: .*{cause}"):
        read_published(tmp_path / "lists.json")


def test_a_folder_without_lists_is_named(tmp_path):
    with pytest.raises(InputError, match="holds neither"):
        read_published(tmp_path)


def test_synonyms_as_users_save_them(tmp_path):
    (tmp_path / "aliases.txt").write_bytes("\ufeffSofa, couch,\r\n\r\n,\r\nyak\r\n".encode())
    assert read_synonyms(tmp_path / "aliases.txt") == [("sofa", "couch"), ("yak",)]
