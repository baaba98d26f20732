import os

import numpy as np
import pytest

from scenemill.featurize.vocabulary.settings import TEXT_MODEL, WordVectorSettings
from scenemill.featurize.vocabulary.text_model import fetch_text_model
from scenemill.featurize.vocabulary.word_vectors import GLOVE_DEVIATION, word_vectors
from scenemill.schema.errors import InputError


@pytest.fixture(scope="module")
def source():
    try:
        fetch_text_model(TEXT_MODEL)
    except InputError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return WordVectorSettings(text_model=TEXT_MODEL)


@pytest.mark.parametrize("size", [64, 300, 512])
def test_like_words_lie_close_and_no_word_depends_on_the_others(source, size):
    sofa, couch, zebra, _ = word_vectors(["sofa", "couch", "zebra", "skateboarder"], source, size)
    assert sofa @ couch > 1.5 * sofa @ zebra
    assert np.linalg.norm(sofa) == pytest.approx(GLOVE_DEVIATION * size**0.5)
    assert word_vectors(["sofa"], source, size)[0] == pytest.approx(sofa, abs=1e-4)


def test_download_fetches_it_for_a_recipe_with_a_reasoner(source, scenemill, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(
        f'data.gqa.train = ["q.json"]\nscenes.kind = "gold"\n'
        f'reasoner.word_vectors.text_model = "{source.text_model}"'
    )
    assert scenemill("download", recipe) == f"reasoner: {TEXT_MODEL}\n"
