import pytest

from scenemill.schema.labels import tidy


@pytest.mark.parametrize("label", [" Café\u00a0 table", "cafe\u0301 TABLE", "\uff43afé\ttable\r\n"])
def test_every_way_of_typing_a_label_gives_one_spelling(label):
    assert tidy(label) == "café table"
