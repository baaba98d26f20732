import pytest

from scenemill.featurize.detector.given_boxes import read_boxes
from scenemill.schema.errors import InputError


def test_reads_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "b.json").write_text('\ufeff{"a": [[1, 2, 3.5, 4]],\r\n"b": []}', encoding="utf-8")
    boxes = read_boxes(tmp_path / "b.json")
    assert boxes["a"].tolist() == [[1, 2, 3.5, 4]]
    assert boxes["b"].shape == (0, 4)


@pytest.mark.parametrize("box", ["[50, 50, 10, 10]", "[1, 2, 3]", '"dog"', "[0, 0, 1e300, 4]"])
def test_a_bad_box_names_its_image(box, tmp_path):
    (tmp_path / "b.json").write_text(f'{{"a": [], "b": [{box}]}}')
    with pytest.raises(InputError, match=r"b\.json: image b: "):
        read_boxes(tmp_path / "b.json")
