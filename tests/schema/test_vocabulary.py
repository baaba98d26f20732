import json

import pytest

from scenemill.io.files import read_json
from scenemill.schema.errors import InputError
from scenemill.schema.vocabulary import NULL, UNKNOWN, Labels


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({NULL: 0}, "lacks"), ({NULL: 0, UNKNOWN: 1, "cat": 2}, "points past")],
)
def test_columns_that_do_not_fit_the_names_are_refused(tmp_path, columns, cause):
    labels = {"names": [NULL, UNKNOWN], "columns": columns, "counts": [], "surface_forms": {}}
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    with pytest.raises(InputError, match=f"labels.json: `columns` {cause}"):
        read_json(tmp_path / "labels.json", Labels)
