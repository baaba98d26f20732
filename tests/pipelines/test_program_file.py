import zipfile

import pytest

from scenemill.pipelines.engine.execution import Execution
from scenemill.pipelines.parsing.programs import convert_file
from scenemill.schema.errors import InputError


def test_only_earlier_programs_are_replaced(gqa, tmp_path):
    with zipfile.ZipFile(tmp_path / "q.zip", "w") as archive:
        archive.write(gqa.folder / "train_questions.json", "q.json")
    questions, other = tmp_path / "q.zip" / "q.json", gqa.folder / "val_questions.json"
    for _ in range(2):
        assert convert_file(questions, tmp_path / "p.jsonl", Execution())["converted"] == 4
    with pytest.raises(InputError, match=r"val_questions\.json: already holds something else"):
        convert_file(questions, other, Execution())
    assert list(gqa.read(other.name)) == ["05"]


def test_a_file_without_questions_is_refused(tmp_path):
    (tmp_path / "q.json").write_text("{}")
    with pytest.raises(InputError, match="holds no questions"):
        convert_file(tmp_path / "q.json", tmp_path / "p.jsonl", Execution())
    assert [path.name for path in tmp_path.iterdir()] == ["q.json"]
