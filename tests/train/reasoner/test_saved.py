import json

import pytest
import torch

from scenemill.schema.errors import InputError
from scenemill.train.checkpoint import History
from scenemill.train.reasoner.saved import DESCRIPTION, load_reasoner, save_reasoner
from tests.train.reasoner.test_models import shaken_model

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("scenes", {"size": 10**12}),
        ("settings", {"embedding_size": 4096}),
        ("settings", {"hidden_size": 16}),
        ("settings", {"model": "fol"}),
    ],
)
def test_a_description_that_is_not_of_the_weights_is_refused(tmp_path, part, change):
    save_reasoner(tmp_path, shaken_model().float(), History())
    description = json.loads((tmp_path / DESCRIPTION).read_text())
    description[part] |= change
    (tmp_path / DESCRIPTION).write_text(json.dumps(description))
    with pytest.raises(InputError, match="the weights of another model"):
        load_reasoner(tmp_path, CPU)


@pytest.mark.parametrize("field", ["categories", "labels", "concepts", "spellings"])
def test_a_table_that_points_past_its_own_lists_is_refused(tmp_path, field):
    save_reasoner(tmp_path, shaken_model().float(), History())
    table = json.loads((tmp_path / "concepts.json").read_text())
    (tmp_path / "concepts.json").write_text(json.dumps(table | {field: table[field][:3]}))
    with pytest.raises(InputError, match=rf"concepts\.json: .*{field}"):
        load_reasoner(tmp_path, CPU)
