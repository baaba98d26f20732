import json
import zipfile

import pytest

from scenemill.schema.errors import InputError
from scenemill.sources.discovery import find_any, find_gqa, find_visual_genome


def make_zip(path, *names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, "")


def test_gqa_is_found_in_its_zips_and_balanced_questions_are_chosen(tmp_path):
    make_zip(tmp_path / "images.zip", "images/1.jpg")
    make_zip(tmp_path / "sceneGraphs.zip", "train_sceneGraphs.json", "val_sceneGraphs.json")
    questions = tmp_path / "questions1.2.zip"
    unbalanced = "train_all_questions/train_all_questions_0.json"
    names = ["train_balanced", "testdev_balanced", "test_all", "submission_all", "challenge_all"]
    make_zip(questions, unbalanced, *(f"{name}_questions.json" for name in names))
    files = find_gqa(tmp_path)
    assert files.images == (tmp_path / "images.zip",)
    assert files.train == (questions / "train_balanced_questions.json",)
    assert files.testdev == (questions / "testdev_balanced_questions.json",)
    assert files.test == (questions / "test_all_questions.json",)
    assert files.val_graphs == tmp_path / "sceneGraphs.zip" / "val_sceneGraphs.json"
    assert find_any([tmp_path]).gqa == files


def test_an_unpacked_file_is_chosen_over_the_zip_beside_it(tmp_path):
    make_zip(tmp_path / "objects.json.zip", "objects.json")
    make_zip(tmp_path / "attributes.json.zip", "attributes.json")
    (tmp_path / "objects.json").touch()
    for folder in ("VG_100K", "VG_100K_2"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{folder}.JPG").touch()
    files = find_visual_genome(tmp_path)
    assert files.objects == tmp_path / "objects.json"
    assert files.attributes == tmp_path / "attributes.json.zip" / "attributes.json"
    assert files.images == (tmp_path / "VG_100K", tmp_path / "VG_100K_2")


def test_a_question_file_of_no_split_is_never_taken_for_training(tmp_path):
    (tmp_path / "my_questions.json").touch()
    with pytest.raises(InputError, match="does not say its split"):
        find_gqa(tmp_path)


def test_a_file_that_is_named_outright_is_known_by_its_content(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"id": 1, "relationships": []}]))
    (tmp_path / "b.json").write_text(json.dumps({"1": {"question": "?", "imageId": "1"}}))
    (tmp_path / "c.json").write_text("[1, 2]")
    data = find_any([tmp_path / "a.json", tmp_path / "b.json"])
    assert data.visual_genome.relationships == tmp_path / "a.json"
    assert data.gqa.train == (tmp_path / "b.json",)
    with pytest.raises(InputError, match=r"c\.json: holds no records"):
        find_any([tmp_path / "c.json"])


def test_a_stray_picture_does_not_hide_the_zip_of_images(tmp_path):
    make_zip(tmp_path / "images.zip", "images/1.jpg")
    for name in ("example.png", "train_questions.json"):
        (tmp_path / name).touch()
    assert find_gqa(tmp_path).images == (tmp_path, tmp_path / "images.zip")


def test_a_file_of_two_splits_is_never_taken_for_training(tmp_path):
    (tmp_path / "train_val_questions.json").touch()
    with pytest.raises(InputError, match="its name says train and val"):
        find_gqa(tmp_path)
