import pytest

from scenemill.featurize.detector.inference.given_boxes import read_boxes
from scenemill.schema.errors import InputError


def test_reads_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "b.json").write_text('\ufeff{"a": [[1, 2, 3.5, 4]],\r\n"b": []}', encoding="utf-8")
    boxes = read_boxes(tmp_path / "b.json")
    assert boxes["a"].corners.tolist() == [[1, 2, 3.5, 4]]
    assert boxes["b"].corners.shape == (0, 4)


@pytest.mark.parametrize("box", ["[50, 50, 10, 10]", "[1, 2, 3]", '"dog"', "[0, 0, 1e300, 4]"])
def test_a_bad_box_names_its_image(box, tmp_path):
    (tmp_path / "b.json").write_text(f'{{"a": [], "b": [{box}]}}')
    with pytest.raises(InputError, match=r"b\.json: b: "):
        read_boxes(tmp_path / "b.json")


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([[0.1, 0.2, 0.5, 1]], "give pixels"),
        ([[0, 0, 9, 9]] * 10_001, "more than 10,000 boxes"),
        ('[], "a": []', "'a' occurs twice"),
    ],
    ids=["shares", "many", "twice"],
)
def test_shares_too_many_boxes_and_a_repeated_image_are_refused(boxes, cause, tmp_path):
    (tmp_path / "b.json").write_text(f'{{"a": [], "b": {boxes}}}')
    with pytest.raises(InputError, match=cause):
        read_boxes(tmp_path / "b.json")
